"""Rolling a conversation's summary forward, and repairing it after a change."""

from collections.abc import Sequence
from dataclasses import dataclass

from precontext.ingestion import rolling
from precontext.ingestion.rolling import ConversationSummariser
from precontext.schemas.notes import Summary
from precontext.schemas.window import WindowPolicy
from precontext.storage import conversations, messages, summaries
from precontext.storage.conversations import Conversation
from precontext.storage.database import Connection
from precontext.storage.jobs import Author
from precontext.storage.leases import Claim
from precontext.storage.summaries import Node, Place
from precontext.workers.runtime import Commit, Runtime

_MESSAGES_READ_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class _Pace:
    least_messages: int = 1
    """In a leaf."""
    most_leaves: int = _MESSAGES_READ_AT_ONCE
    """In a job."""


def roll_up_if_due(
    connection: Connection, author: Author, locked: Sequence[Conversation], policy: WindowPolicy
) -> None:
    by_key = {conversation.key: conversation for conversation in locked}
    for key, is_hidden, window in summaries.window_sizes(
        connection, list(by_key), policy.deciding_messages
    ):
        if is_hidden or _foldable(window, policy):
            summaries.roll_up_later(connection, author, by_key[key])


def roll_up(runtime: Runtime, claims: list[Claim]) -> Commit:
    (claim,) = claims
    namespace, policy = claim.author.namespace, runtime.settings.window
    read = runtime.database.read(lambda db: conversations.find(db, namespace, claim.subject))
    if read is None:
        return lambda connection: None
    writer = None
    if runtime.settings.llm_model:
        # Without a model, a worker never loads its SDK.
        from precontext.workers.written_checkpoints import CheckpointWriter

        writer = CheckpointWriter(runtime, claim, read)
    tree = _Tree(runtime, read, writer or runtime.conversation_summariser)
    # With a model, each checkpoint is a job, which has its own retries and deadline.
    pace = _Pace(writer.least_messages, most_leaves=1) if writer else _Pace()
    head = tree.bring_up_to_date(policy, pace)

    def commit(connection: Connection) -> None:
        # Any edit, delete, late message or other roll-up since the first read voids the work.
        locked = list(conversations.lock(connection, [read.key]).values())
        if head is not None and locked and locked[0].revision == read.revision:
            summaries.store(connection, namespace, read, list(tree.built.values()), head)
            if writer:
                writer.store_facts(connection)
        elif locked == [read]:
            return  # Too few messages are indexed yet, and the next ones' job will ask again.
        roll_up_if_due(connection, claim.author, locked, policy)

    return commit


def _foldable(
    window: Sequence[tuple[str, int | None]], policy: WindowPolicy, least_messages: int = 1
) -> int:
    """Only indexed messages have the notes that a summary is made from."""
    sizes, count = [(role, tokens or 0) for role, tokens in window], 0
    while count < least_messages:
        if not (step := policy.messages_to_fold(sizes[count:])):
            return 0
        count += step
    return count if all(tokens is not None for _, tokens in window[:count]) else 0


class _Tree:
    """Reads as it goes, so that no transaction stays open while a summariser works."""

    def __init__(
        self, runtime: Runtime, conversation: Conversation, summariser: ConversationSummariser
    ) -> None:
        self.built: dict[Place, Node] = {}
        self._read = runtime.database.read
        self._conversation = conversation
        self._summariser = summariser

    def bring_up_to_date(self, policy: WindowPolicy, pace: _Pace) -> Summary | None:
        """The new head, or None if there is nothing to store."""
        head = self._read(lambda db: summaries.head(db, self._conversation)) or self._repair()
        if head is None:
            return None
        if leaves := self._grow(policy, pace):
            head = self._summariser.merge([head, *leaves] if head.message_count else leaves)
        return head if self.built else None

    def _repair(self) -> Summary | None:
        key = self._conversation.key
        for node in self._read(lambda db: summaries.hidden_nodes(db, key)):
            if node.place[0]:
                self._build_parent(node.place)
            elif not self._rebuild_leaf(node):
                return None
        return self._merged(self._nodes(rolling.roots(self._conversation.leaf_count)))

    def _rebuild_leaf(self, node: Node) -> bool:
        key = self._conversation.key
        covered = self._read(lambda db: messages.between(db, key, node.after, node.until))
        if any(message.tokens is None for message in covered):
            return False
        self.built[node.place] = Node(
            node.place, node.after, node.until, self._summariser.summarise(covered)
        )
        return True

    def _grow(self, policy: WindowPolicy, pace: _Pace) -> list[Summary]:
        key, after = self._conversation.key, self._conversation.checkpoint
        window = self._read(lambda db: messages.earliest(db, key, after, _MESSAGES_READ_AT_ONCE))
        leaves: list[Summary] = []
        while len(leaves) < pace.most_leaves:
            sizes = [(each.role, each.tokens) for each in window]
            if not (count := _foldable(sizes, policy, pace.least_messages)):
                break
            leaving, window = window[:count], window[count:]
            place = (0, self._conversation.leaf_count + len(leaves))
            leaves.append(self._summariser.summarise(leaving))
            self.built[place] = Node(place, after, leaving[-1].position, leaves[-1])
            after = leaving[-1].position
            for parent in rolling.completed_by(place[1]):
                self._build_parent(parent)
        return leaves

    def _build_parent(self, place: Place) -> None:
        if children := self._nodes(rolling.children_of(place)):
            self.built[place] = Node(
                place, children[0].after, children[-1].until, self._merged(children)
            )

    def _nodes(self, places: list[Place]) -> list[Node]:
        stored = self._read(lambda db: summaries.nodes_at(db, self._conversation.key, places))
        known = {node.place: node for node in stored} | self.built
        return [known[place] for place in places if place in known]

    def _merged(self, nodes: list[Node]) -> Summary:
        # A node is only missing or hidden here after a change, and then the commit is refused.
        return self._summariser.merge([node.summary for node in nodes if node.summary])
