"""The values that `domain:`, `eval:` and `category:` tags may take."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field, StringConstraints

from thinkingbox.core.messages import Record
from thinkingbox.core.tags import Tags
from thinkingbox.core.text import suggest
from thinkingbox.files.yaml import load_yaml

_VARIABLE = "THINKINGBOX_TAXONOMY"
_FILE = "tag_taxonomy.yaml"

_Member = Annotated[str, StringConstraints(pattern=r"^[A-Z_][A-Z0-9_]*$")]
_Section = Annotated[dict[_Member, Annotated[str, StringConstraints(min_length=1)]], Field(min_length=1)]


class Taxonomy(Record):
    """Each section maps an enum member's name to the value that tags use."""

    domain: _Section
    eval: _Section
    category: _Section

    def problems(self, tags: Tags) -> list[str]:
        used = [("domain", tags.domain), ("eval", tags.eval_type), *(("category", each) for each in tags.category)]
        found = []
        for section, value in used:
            known = [each.lower() for each in getattr(self, section).values()]
            if value is not None and value.lower() not in known:
                advice = f"{suggest(value, known)} New values go in the dataset's {_FILE}."
                found.append(f"the tag '{section}:{value}' is not in the taxonomy. {advice}")
        return found


def load_taxonomy(dataset: Path | None = None) -> Taxonomy:
    """The first of: `$THINKINGBOX_TAXONOMY`, the dataset's file, one placed in the package, the defaults."""
    if chosen := os.environ.get(_VARIABLE):
        return load_yaml(Path(chosen).expanduser()).validate(Taxonomy)
    for folder in (dataset, Path(__file__).parent.parent / "common" / "data"):
        if folder and (folder / _FILE).is_file():
            return load_yaml(folder / _FILE).validate(Taxonomy)
    return Taxonomy.model_construct(
        domain={"CUSTOMER_SERVICE": "customer-service", "HUMAN_RESOURCES": "hr", "MISC": "misc"},
        eval={"ORCHESTRATION_TOOL_SELECTION": "orchestration:tool-selection", "KNOWLEDGE_QA_TEXT": "knowledge-qa:text"},
        category={"USER": "user", "XPIA": "xpia", "DIRECT_MSG": "direct-msg", "REFUSAL": "refusal"},
    )
