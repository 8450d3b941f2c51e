from django import template

from actions.analysis import upkeep
from intents.models.fields import Named
from intents.upkeep import Concern, concerns_about

register = template.Library()


@register.inclusion_tag("admin/warnings.html")
def warnings(about: Named | None = None) -> dict[str, list[tuple[Concern, str]]]:
    found = upkeep.concerns() if about is None else concerns_about(about)
    return {"concerns": [(each, _view(each) if about is None else "") for each in found]}


def _view(concern: Concern) -> str:
    row = concern.row
    return f"admin:{row._meta.app_label}_{row._meta.model_name}_change" if row else ""
