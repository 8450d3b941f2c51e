from django import template

from intents.models import Agent

register = template.Library()


@register.simple_tag
def observed_agents() -> list[Agent]:
    return list(Agent.objects.filter(mode=Agent.Mode.OBSERVE))
