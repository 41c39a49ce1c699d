"""What retention and erasure look up."""

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    pass
