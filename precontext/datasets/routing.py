"""What a question asks of a dataset, by its words."""

import re
from dataclasses import dataclass


def _words(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}", re.IGNORECASE)


_CAUSE = _words(
    r"why|how come|caus(?:e[sd]?|ing)|reasons?|explain|explanation|what (?:happened|went wrong)"
    r"|(?:dr[io]ve[sn]?|driving|led to|behind|due to|because|to blame|responsible for)",
    "为什么|為什麼|为何|為何|为啥|原因|怎么回事|怎么了|导致|導致|造成|引起|解释|解釋|归因|发生了什么",
)
_DRAWING = _words(
    r"draw|plot|sketch|visuali[sz]e|(?:chart|graph) (?:it|this|that|them|the)"
    r"|(?:show|give|make|create|generate|render|display|see|want|as)"
    r"(?: \w+){0,3} an? (?:\w+ ){0,2}(?:chart|graph|diagram|figure|picture)"
    r"|(?:show|display)(?: me| us)? the (?:\w+ )?(?:chart|graph)|^(?:chart|graph)",
    r"(?<![动漫动計计])[画畫](?![面像质])|[绘繪][制製图圖]|可视化|可視化|[作出做][个张一]*[图圖]"
    r"|(?:生成|给我|展示|显示|做成|来)[^，。？]{0,12}[图圖]",
)
_PICTURE_AT_HAND = _words(
    r"(?:the|this|that|your) (?:plot|sketch)|draw (?:\w+ )?conclusions?", "$^"
)
_HOW_TO = _words(
    r"how (?:to|(?:do|can|should|would) (?:i|one|you)|can we|should we)",
    r"(?:如何|怎么|怎麼|怎样|怎樣)(?![样樣变變走波回了呢啊呀涨跌降上下增减这這那又突])\w",
)
_SHAPE = _words(
    r"trend\w*|shape|patterns?|over (?:time|the)|spik\w+|dips?|dipped|drop\w*|peak\w*|surg\w+"
    r"|season\w*|cycl\w+|periodic\w*|fluctuat\w+|volatil\w+|stable|steady|flat|anomal\w+|outliers?"
    r"|unusual|odd|strange|abnormal|gaps?|outages?|ris(?:e[sn]?|ing)|rose|fall\w*|fell|gr[eo]w\w*"
    r"|(?:in|de)creas\w+|declin\w+|climb\w*|jump\w*|(?:go\w*|went) (?:up|down)|chang\w+|evolv\w+"
    r"|develop\w*|behav\w+|looks?(?: like)?|doing|curve|chart|graph|plot|history|timeline"
    r"|improv\w+|worse\w*|recover\w*|lately|recently|overview",
    "趋势|趨勢|走势|走勢|走向|变化|變化|波动|波動|起伏|曲线|曲線|形状|形态|规律|周期|季节|异常|異常"
    "|尖峰|高峰|低谷|[突骤陡激暴][增降变涨跌]|上[升涨]|下[降跌滑]|增[长加]|减少|涨|跌|回落|[平稳][稳定]"
    "|中断|缺口|怎么样|如何|最近|[图圖]",
)
_FIGURE = _words(
    r"how (?:many|much)|total|sum|average|mean|median|count|number of|max\w*|min(?:imum)?"
    r"|highest|lowest|top \d+|p\d\d|percent\w*|share",
    "多少|几个|总[和计共额数]|合计|平均|均值|中位数|最[大小高低多少]|前\\s*\\d+|占比|百分|排名",
)
_NAMED_SHAPE = _words(
    r"trend\w*|shape|patterns?|over time|spik\w+|season\w*|fluctuat\w+|anomal\w+|curve|evolv\w+",
    "趋势|趨勢|走势|走勢|波动|波動|曲线|规律|周期|异常|尖峰|怎么变|如何变",
)


@dataclass(frozen=True, slots=True)
class Route:
    wants_chart: bool
    wants_recall: bool
    """False only where the table alone answers the question."""
    wants_points: bool


def route(question: str) -> Route:
    question = question if len(question) < 600 else f"{question[:300]} {question[-300:]}"
    asks_why = bool(_CAUSE.search(question))
    draws = bool(_DRAWING.search(_PICTURE_AT_HAND.sub(" chart ", question.strip())))
    asks_figure = bool(_FIGURE.search(question))
    # In "how do I change my password" and "如何退款", the words of shape say something else.
    is_other = asks_figure or _HOW_TO.search(question)
    asks_shape = bool((_NAMED_SHAPE if is_other else _SHAPE).search(question))
    return Route(
        wants_chart=asks_why or (asks_shape and not draws),
        wants_recall=asks_why or not (draws or asks_shape or asks_figure),
        wants_points=draws,
    )
