"""Which jobs a runner claims. With a language model, those that call it have their own lane."""

from enum import Enum

from precontext.storage.jobs import Kind, Priority

_KINDS = (Kind.ROLL_UP, Kind.SUMMARISE_DOCUMENT, Kind.SUMMARISE_PARTS)
# Spelt out in the SQL, so that the planner can use the partial index on these kinds.
_CALLS_A_MODEL = "kind IN ({})".format(", ".join(f"'{kind}'" for kind in _KINDS))

# Two roll-ups of one conversation would both pay for the same checkpoint.
_IS_NEXT_OF_ITS_SUBJECT = f"""(
    kind <> '{Kind.ROLL_UP}' OR NOT EXISTS (
        SELECT FROM precontext.jobs earlier
        WHERE earlier.status IN ('queued', 'running') AND earlier.kind = '{Kind.ROLL_UP}'
            AND earlier.namespace = jobs.namespace AND earlier.subject = jobs.subject
            AND earlier.id < jobs.id
    )
)"""


class Lane(Enum):
    """Each value is a condition on a row of `jobs`."""

    ALL = "true"
    CHAT = f"priority = {Priority.CHAT:d}"
    WITHOUT_MODEL = f"NOT {_CALLS_A_MODEL}"
    MODEL = f"{_CALLS_A_MODEL} AND {_IS_NEXT_OF_ITS_SUBJECT}"
