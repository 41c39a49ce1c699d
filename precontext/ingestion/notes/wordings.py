"""How people word a change of mind, in English and Chinese."""

import regex


def pattern(source: str) -> regex.Pattern:
    """Blanks in the source are layout; `~` stands for a space."""
    return regex.compile(source.replace("~", "[ ]"), flags=regex.VERBOSE)


# All but FACTS search lower-cased text.
NEGATION = pattern(r"""
    \b(?: (?:do|does|ca|wo)n't | cannot | not | never | no(?:~longer)? | stop | avoid | exclude
        | ignore )\b(?!~(?:more~than|exceed))
    | (?:不[要再]?+|别再?+|没有?+)(?![能得]?超过) | 排除 | 剔除 | 忽略
""")
ADDITION = pattern(r"""
    \b(?:also|too|as~well|add|include|plus|another|second)\b
    | 也|还(?!是)|另外|加上|包[括含]
""")
LIKING = pattern(r"\b(?:like|love|enjoy)\b|喜欢")
DISLIKING = pattern(r"\b(?:hate|dislike)\b|讨厌")
EXCLUSION = pattern(r"\bonly\b|[只仅]")
CHANGE = pattern(r"\b(?:instead|switch|change)\b|[改换][成为用看]")
INSTEAD_OF = pattern(r"\binstead~of\b|\brather~than\b|,~not\b|而?不是")

# Words whose presence doesn't change which thing a statement is about.
FRAMING = pattern(r"""
    \b(?: from~now~on | going~forward | any~?more | these~days | make~sure | look(?:ing)?~at
        | (?:focus|stick)~(?:on|to) | let's | i'm | i've | an? | the | i | am | is | be | do | me
        | my | you | your | to | in | for | of | please | actually | ok | okay | just | really
        | now | only | always | instead | switch | change | us(?:e|ing) | keep | show | give | must
        | should | answers? | repl(?:y|ies) | respond | responses? | all | everything | currently
        | recently | remember )\b
    | 从现在(?:起|开始) | 以后 | 今后 | 接下来 | 现在 | 目前 | 已经 | 其实 | 还是 | 始终 | 一律
    | 统一 | 记住 | 回答 | 回复 | [改换][成为用看] | 只看 | 使用 | [请只用都吧了的我很]
""")

# What an instruction can set to one value at a time.
SETTINGS = pattern(r"""
      (?P<language> \b(?:english|chinese|mandarin|french|german|spanish|italian|portuguese|dutch
          |russian|japanese|korean|arabic|hindi)\b | [中英法德日韩俄][文语] | 汉语 | 西班牙语 )
    | (?P<units> \b(?:metric|imperial)(?:~units|~system)?\b | [公英]制(?:单位)? )
    | (?P<temperature> \b(?:celsius|fahrenheit)\b | [摄华]氏度? )
    | (?P<budget> \bbudget(?:~(?:is|of|to|now|must|not|exceed|under|capped|at))*
          ~[$€£]?\d[\d,.]*~?(?:k|dollars|euros)?
        | 预算(?:不[能得]?超过|改[成为到]|是)?[\d一二两三四五六七八九十百千万]+[元块]? )
    | (?P<currency> \b(?:(?:us~)?dollars|euros|yuan|yen|usd|eur|gbp|cny|rmb)\b
        | [美欧日万亿]元 | 人民币 )
    | (?P<region> \b(?:(?:north|south)-?(?:east|west)?|east|west|central)(?:ern)?~(?:region|area)\b
        | (?:华[东南西北中]|[东西][南北]|[东南西北中]部)(?:[地大]?区域?)? )
    | (?P<period> \b(?:(?:hour|dai|week|month|quarter|year)ly|by~(?:hour|day|week|month|year))\b
        | 按(?:小时|[天日周月年]|季度) )
    | (?P<length> \b(?:under|within|at~most|no~more~than)~\w+~(?:words|sentences|characters)\b
          | (?:不[要能得]?超过|控制在)?[\d一二两三四五六七八九十百千]+个?字(?:以内)? )
    | (?P<decimals> \b\w+~decimal(?:s|~places?)?\b | [\d一二两三四]位小数 )
    | (?P<tone> \b(?:formal|informal|casual)\b )
""")

_NAME = r"\p{Lu}[\p{L}'-]*(?:~\p{Lu}[\p{L}'-]*){0,2}"
_HAN_NAME = r"(?!.*[楼层室房舍家院店])(?:(?![和跟与但的附])\p{Han}){2,5}(?!\p{Han})"
_I = r"\b(?i:i|we)(?:'ve|'m|~have|~am)?(?:~(?:now|just|recently|currently))?"
_WO = r"我(?:现在|目前|已经|刚刚?|最近|上个?[月周]|[去今]年)*"

# What a person has one of at a time. A match that is the whole note says nothing else.
FACTS = {
    "home": pattern(rf"""
        {_I}~(?:live~in|living~in|based~in|moved~to|relocated~to)~{_NAME}(?:~last~\w+)?
        | {_WO}(?:家?住在|搬家?[到去来]了?|定居在?){_HAN_NAME}"""),
    "name": pattern(
        rf"\b(?i:my~name~is)~{_NAME} | 我(?:叫|的名字[是叫])\p{{Han}}{{2,3}}(?!\p{{Han}})"
    ),
    "age": pattern(rf"""
        {_I}(?:~turned)?~\d\d(?:~years~old|(?=~now|$)) | {_WO}[\d二三四五六七八九十一]{{2,3}}岁"""),
    "employer": pattern(rf"""
        {_I}~(?:work|working|started~working)~(?:at|for)~{_NAME}
        | {_WO}(?:在\w{{2,6}}(?:工作|上班)|跳槽[到去]了?\w{{2,6}})(?!\w)"""),
    "email": pattern(r"(?:\b(?i:my~(?:new~)?e-?mail(?:~address)?~is)~|我的新?邮箱是)\S+@[\w.-]+"),
}
