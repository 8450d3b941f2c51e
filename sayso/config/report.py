from dataclasses import dataclass, field


@dataclass
class Report:
    """What applying files or an import has done."""

    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    passed: int = 0  # tests
