"""What a sentence's form shows, which an embedding of its meaning blurs."""

import regex

from precontext.ingestion.notes.wordings import pattern

Cues = frozenset[str]

_KIN = "朋友|同事|老板|老?[妈爸]|母亲|父亲|姐|妹|哥|弟|儿子|女儿|孩子|老婆|老公|客户|室友|邻居"
_ADVERBS = r"(?:~(?:\w+ly|also|just|still|now|always|often|much|very|quite|kind~of|do|am|have)\b)*"
_STATES = """sorry|sure|glad|happy|here|back|off|done|ready|fine|good|ok|okay|all|gonna|about|bored
    |tired|curious|confused|excited|thankful|grateful|afraid~(?!of)\\w+|a~bit|a~little
    |in~the~mood"""
_WO = """我(?:们?(?:[也还就都很最更]|真的?|比较|特别|非常|不[太再]?|一直|平时|个人|主要|其实
    |现在|目前|已经))*"""

# These search lower-cased text.
_FORMS = {
    "question": r"""
        [?？]\W*$ | [吗呢么]\W*$ | 是不是 | 有没有 | 能不能
        | ^(?:what|why|how|who|where|which|am~i|(?:do|can|should)~i)\b(?!~an?~)""",
    "exclamation": r"[!！]\W*$",
    "self": r"\b(?:i|my|me|we|our)\b | 我 | 本人",
    "you": r"\byour?\b | [你您]",
    "other_person": rf"""
        \b(?:he|she|they|his|her|their)\b | [他她] | 我的?(?:{_KIN})
        | \bmy~(?:\w+~)?(?:friend|wife|husband|partner|mum|mom|mother|dad|father|sister|brother|son
            |daughter|boss|colleague|coworker|neighbou?r|client|kid)s?\b""",
    "negation": r"\b(?:not|no|never|cannot|without)\b | n't\b | [不没别]",
    "number": r"""
        \d | [二两三四五六七八九十百千万] | \b(?:two|three|four|five|six|seven|eight|nine|ten|eleven
        |twelve|twenty|hundred|thousand)\b""",
    "time": r"""
        \b(?: (?:mon|tues|wednes|thurs|fri|satur|sun)day | to(?:day|morrow|night) | noon | january
            | february | march | april | june | july | august | (?:septem|octo|novem|decem)ber
            | o'clock | next~(?:week|month|year) | \d+(?:st|nd|rd|th|~?[ap]m|:\d\d) )\b
        | [明后][天晚] | (?:周|星期)[一二三四五六日末] | 下个?[周月] | [上下]午 | \d[月号日点]""",
    "past": r"""
        \b(?: yesterday | last~(?:\w+day|weekend|night) | ago | recently | lately | was
            | were | went | had | did | got | took | made | came | been )\b
        | 昨天 | 刚 | 今天 | 过\W*$""",
    "wish": r"""
        \b(?: need | want | wanna | would~like | look(?:ing)?~for | search | find | book | reserve
            | buy | order | schedule | make~it | change | should~(?:be|have) | please )\b | 'd~like
        | 想[找要去买订吃住] | 需要 | 希望 | 最好 | [帮给]我 | 要求 | [找订] | 推荐""",
    "bound": r"""
        \b(?: under | at~(?:least|most) | (?:more|less)~than | within | between | budget | exceed
            | up~to | deadline | maximum | minimum | cheap\w* )\b
        | 以[上下内] | 之间 | 左右 | 至少 | 最多 | 超过 | 预算 | [低高]于""",
    "taste": rf"""
        \bi(?:'m|'ve)?{_ADVERBS}(?:~(?:don't|can't|cannot|not|no~longer|never|tend~to|try~to))?
        {_ADVERBS}(?:~an?(?:~\w+)?)?~(?:prefer|like|love|adore|enjoy|hate|dislike|detest|despise
            |avoid|refuse|stand|fan|into|favou?r|aversion|averse|preference|passionate|fascinated
            |(?:no~)?interest(?:ed)?)\b
        | (?:^|,~)my~(?:\w+~)?(?:favou?rite|hobby|hobbies|preference) | \bi(?:'d|~would)~rather
        | {_WO}(?:喜欢|讨厌|偏[好爱]|习惯|受不了|爱[吃喝看听]|不能?[吃喝]|对.{{1,12}}兴趣)
        | 我的爱好""",
    "habit": rf"""
        \bi{_ADVERBS}~(?: always | never | only | usually | mostly | tend~to | do~not | don't
            | can't | cannot | won't | will~not | require | find | follow | keep | eat | use
            | drive | ride | take | play | wear )\b(?!~(?:think|know|understand|remember))
        | {_WO}(?:从来|从不|平时|一直|通常|一般|经常|只|不能|用的?)""",
    "being": rf"""
        (?<!\b(?:like|if|where)~)\bi(?:'m|~am){_ADVERBS}+(?:~not{_ADVERBS}+)?+
            ~(?! (?:the|so|too|{_STATES})\b | (?!living|studying|working~(?:at|as|for))\w+ing\b )\w
        | \b(?:i|we)(?:'ve)?{_ADVERBS}~(?:live|relocated|work|study|teach|own|run|speak
            |grew~up|was~born|suffer|turned~\d\d)\b
        | \bi(?:~have|'ve~got|'ve~been(?=~an?~))~(?!to\b|the\b|been~\w+ing|n?ever
            |(?:\w+~){{1,2}}(?:question|problem|idea|issue|request|error|bug|meeting))
        | ^as~an?~.*\bi\b | \bcall~me\b
        | \bmy~(?:\w+~)?(?:name|job|birthday|e-?mail|address|age|language)(?:~\w+)?(?:~is|'s)
        | {_WO}(?:叫|是|家[住在]|住|养|负责|来自|老家|患|怀孕|跳槽)
        | {_WO}有(?![点些听]|.{{0,4}}(?:问题|想法|疑|错))
        | 我(?!的?(?:{_KIN}|家的))[^，。,]{{0,8}}(?:过敏|不耐|岁|退休|搬[到去家])
        | 我.{{0,2}}在.{{1,15}}(?:工作|上班|做|读) | 叫我 | 我的(?:名字|生日|职业|工作|新?邮箱)""",
    "move": rf"\b(?:i|we)(?:'ve)?{_ADVERBS}~(?:moved|switched)~to\b",
    "aversion": r"""
        \b(?:hate|dislike|detest|avoid|refuse|avers|allerg|intoleran|phobia)
        | 讨厌 | 受不了 | 过敏 | 忌""",
    "standing": r"""
        \b(?: always | never | only | from~(?:now|here)~on | going~forward | instead | must | every
            | whenever | throughout | in~future | no~more | all(?=~\w)(?!~(?:of|my|set)\b) )\b
        | [只仅都] | [以今之]后 | 从现在 | 一律 | 始终 | 必须 | 务必 | 每[次条个] | 统一
        | [改换][成为用看]""",
    "command": r"""
        (?:^|[,:;—]~?)
        (?:(?:please|and|but|also|actually|ok|okay|now|just|let's|(?:can|could)~you
            |i~(?:want|need)~you~to|you~(?:should|must))~)*
        (?: (?:always|never)(?!~(?:been|had|heard|mind|up|\w+[^e]ed)\b) | only | don't | do~not
          | no(?=~)(?!~(?:problem|way|thanks?|that|matter|worries|idea|i)\b) | stop(?=~) | use
          | keep | stick | exclude | include | ignore | avoid | answer | reply | respond | write
          | switch | focus | limit | restrict | filter | round | make~sure | remember | be
          | leave~out | skip | assume | treat | format | speak | talk | stay | address )\b
        | (?:^|[，,：])(?:请你?|那就?|麻烦|还是|你|我们|[以今之]后|接下来|千万|都)*
          (?: 只(?![是能有好不要]) | 仅 | 不要 | 别(?!客气|的|人) | 不许 | 禁止 | [排剔]除 | 忽略
            | 用 | [改换][成为用看] | 记住 | 注意 | 回[答复] )""",
    "obligation": r"""
        \b(?: (?<!\b(?:i|a)~)must(?!~(?:be|have|feel)~(?:so|\w+ing|been|a~lot|\w+\W*$))
            | ha(?:s|ve)~to | should~(?:always|never) | can(?:not|'t)~(?:exceed|spend)
            | from~(?:now|here)~on | going~forward | only(?=\W*$) )\b
        | 必须 | 一定要 | 限定 | 控制在 | 不[能得准] | 不超过 | 一律 | 务必 | 始终 | 统一
        | 都[用按要不] | [改换][成为]""",
    "plan": r"""
        \b(?: remind | to-?do | next~step | later(?=\W*$) | still~(?:need|have) | get~back
            | i(?:'ll|~will)(?!~(?:need|go~with|take|use|be)\b) )\b
        | 提醒 | 待办 | 下一步 | 稍后 | 回头 | 还[得要] | 我会""",
    "finding": r"""
        \b(?: because | cause | due~to | total | confirmed | decided | go~with | in~short | overall
            | therefore | result | average | fell | rose | grew | dropped | successfully
            | ha(?:s|ve)~been )\b
        | % | 因为 | 原因 | 结论 | 综上 | 决定 | [共总]计 | 平均 | 下降 | 增长 | 成功 | 已""",
    "courtesy": r"""
        \b(?: thanks? | hi | hello | hey | bye | goodbye | wow | great | awesome | amazing | glad
            | sorry | welcome | appreciate | congrats | cool )\b
        | 谢 | [你您]好 | 再见 | 不客气 | 哈哈 | 加油 | 祝""",
    "interjection": r"""
        ^\W*+(?:(?: \b(?: yes | yeah | yep | no | nope | ok | okay | sure | please | well | right
            | fine | good | great | perfect | nice | interesting | definitely | absolutely | cheers
            | oh | hi | hey | hello | thanks | understood | noted | alright | hmm )\b
            | [好的是对嗯恩哦行吧啊呀] )\W*+)*+$""",
    "passing": r"""
        \b(?: today | tonight | right~now | for~now | at~the~moment | this~(?:time|once|one) )\b
        | \bi(?:'d|~would)(?:~\w+ly)?~(?:prefer|love) | 今[天晚] | 这一?次 | 暂时
        | ^(?:use~(?:this|these)|用这)""",
    "supposing": r"""
        (?:^|,~)if~(?:i|we)\b | \bif~i~(?:were|was|had)\b | \bi~(?:wish|used~to)\b
        | \b(?:what~if|suppose|imagine|pretend|hypothetically|let's~say|role-?play|story|scene)\b
        | 如果我 | 假[如设装] | 要是 | 扮演""",
    "reported": rf"""
        \b(?!i\b)\w+~(?:said|says|told|thinks|wrote)\b | (?:[他她]们?|{_KIN})(?:说|觉得|认为)
        | ["“「](?:i\b|my\b|我)""",
    "reaction": r"""
        \b(?:love|like|enjoy|hate|prefer)~(?:it|that|this|them|those|these|how|your?
            |the~(?:idea|way|sound|look|first|second|last))\b
        | 喜欢(?:[这那你它的]|\W*$) | 对[这那]""",
}
_CUES = {name: pattern(form) for name, form in _FORMS.items()}
# A capital inside a sentence, unless it addresses someone; an identifier; a title; an acronym.
_NAME = pattern(r"""
    (?<=[\p{L}\d,]~) (?<!\b(?i:hey|hi|hello|thanks|wow|yeah),?~) (?!(?<=,~)\w+[,!?])
    \p{Lu}\p{L} | \w[_@]\w | 《 | ^\p{Lu}{2,5}\W*$
""")
_HAN = regex.compile(r"\p{Han}")
_PROPER_NOUN_TAGS = frozenset({"nr", "nrt", "ns", "nt", "nz"})

CUE_NAMES = (*_CUES, "name")


def cues_of(sentence: str) -> Cues:
    lowered = sentence.lower().replace("’", "'")
    found = {name for name, form in _CUES.items() if form.search(lowered)}
    return frozenset(found | {"name"} if _has_name(sentence) else found)


def may_be_pin(cues: Cues) -> bool:
    """Whether the sentence has the form of an instruction."""
    is_open = "question" in cues and not {"command", "standing"} <= cues
    is_firm = "command" in cues or bool(cues & {"obligation", "standing"} and "past" not in cues)
    return is_firm and not (is_open or cues & {"supposing", "passing", "reported"})


def may_be_memory(cues: Cues) -> bool:
    """Whether the sentence has the form of a plain statement about its speaker."""
    unfit = {"question", "supposing", "reported", "reaction", "passing"}
    return bool(cues & {"taste", "habit", "being", "move"}) and not cues & unfit


def _has_name(sentence: str) -> bool:
    if _NAME.search(sentence):
        return True
    if not _HAN.search(sentence):
        return False
    import rjieba  # Chinese has no capitals, and English never needs this dictionary.

    return any(tag in _PROPER_NOUN_TAGS and len(word) > 1 for word, tag in rjieba.tag(sentence))
