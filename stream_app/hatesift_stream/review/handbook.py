"""The team's own guidelines and preset reasons, and the notice at the top of every page."""

from typing import NamedTuple

from sqlalchemy import Engine, delete, insert, select

from hatesift_models.errors import HatesiftError
from hatesift_stream.db.database import writing
from hatesift_stream.db.schema import handbook
from hatesift_stream.review import audit

LONGEST_GUIDELINES = 20_000
LONGEST_NOTICE = 500
LONGEST_PRESET = 80
MOST_PRESETS = 30

_GUIDELINES = """\
Hate attacks people for their race, religion, gender, sexuality, disability or origin. It calls them less than human, \
says that they are inferior, or asks for them to be harmed or shut out.

Offensive is abuse that is not about who someone is: an insult, a threat, sexual harassment, or swearing at a person.

Normal is everything else. That includes harsh criticism of ideas and of those in power, quoting hate in order to \
oppose it, and telling of abuse that one has suffered.

If you cannot decide, hand the case to a lead."""
_PRESETS = """\
Dehumanising
Calls for harm or exclusion
Slur or stereotype
Personal abuse
Quotes or opposes hate
Harmless in context"""


class Handbook(NamedTuple):
    guidelines: str = _GUIDELINES
    presets: str = _PRESETS  # one on each line
    notice: str = ""

    @property
    def reasons(self) -> list[str]:
        lines = (line.strip() for line in self.presets.splitlines())
        return list(dict.fromkeys(filter(None, lines)))


def read(engine: Engine) -> Handbook:
    with engine.connect() as connection:
        return Handbook(**{row.part: row.text for row in connection.execute(select(handbook))})


def write(engine: Engine, new: Handbook, actor: audit.Actor = audit.COMMAND_LINE) -> None:
    if len(new.guidelines) > LONGEST_GUIDELINES or len(new.notice) > LONGEST_NOTICE:
        raise HatesiftError(f"Guidelines may have {LONGEST_GUIDELINES:,} characters, and a notice {LONGEST_NOTICE}.")
    if len(new.reasons) > MOST_PRESETS or any(len(reason) > LONGEST_PRESET for reason in new.reasons):
        raise HatesiftError(f"There may be {MOST_PRESETS} preset reasons, of {LONGEST_PRESET} characters each.")
    with writing(engine) as connection:
        connection.execute(delete(handbook))
        connection.execute(insert(handbook), [{"part": part, "text": text} for part, text in new._asdict().items()])
        audit.record(connection, actor, "guidelines")
