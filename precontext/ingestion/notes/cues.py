"""What a sentence's form shows, which an embedding of its meaning blurs."""

import regex

# Lower-cased text is searched, except by "name".
_PATTERNS = {
    "question": r"[?？]\W*$|[吗呢么]\W*$|^(?:what|why|how|who|where|which)\b(?! an? )",
    "exclamation": r"[!！]\W*$",
    "self": r"\b(?:i|my|me|we|our)\b|我|本人",
    "you": r"\byour?\b|[你您]",
    "other_person": r"\b(?:he|she|they|his|her|their)\b|[他她]"
    r"|\bmy (?:\w+ )?(?:friend|wife|husband|partner|mum|mom|mother|dad|father|sister|brother|son"
    r"|daughter|boss|colleague|coworker|neighbou?r|client|kid)s?\b"
    r"|我的?(?:朋友|同事|老板|妈|爸|母亲|父亲|姐|妹|哥|弟|儿子|女儿|老婆|老公|客户|室友)",
    "negation": r"\b(?:not|no|never|cannot|without)\b|n['’]t\b|[不没别]",
    "number": r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|hundred"
    r"|thousand)\b|\bone (?:person|\w+ (?:only|please))|[二两三四五六七八九十百千万]",
    "time": r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|to(?:day|morrow|night)|noon|january"
    r"|february|march|april|june|july|august|september|october|november|december|o['\"]clock"
    r"|next (?:week|month|year)|\d+(?:st|nd|rd|th)|\d+ ?[ap]m|\d+:\d\d)\b"
    r"|[明后][天晚]|(?:周|星期)[一二三四五六日末]|下个?[周月]|[上下]午|\d[月号日点]",
    "past": r"\b(?:yesterday|last (?:\w+day|week\w*|night|month|year)|ago|recently|lately|was|were"
    r"|went|had|did|got|took|made|been)\b|昨天|最近|上周|刚|今天|[了过]\W*$",
    "wish": r"\b(?:need|want|wanna|would like|['’]d like|looking for|look for|search|find|book"
    r"|reserve|buy|order|schedule|make it|change|should (?:be|have)|please)\b"
    r"|想[找要去买订吃住]|需要|希望|最好|帮我|给我|要求|[找订]|推荐",
    "bound": r"\b(?:under|at (?:least|most)|(?:more|less) than|within|between|budget|exceed"
    r"|up to|deadline|maximum|minimum|cheap\w*)\b|以[上下内]|之间|左右|至少|最多|超过|预算|[低高]于",
    "taste": r"\bi(?:['’](?:m|d|ve))?(?: \w+(?:['’]t)?){0,3} (?:prefer|(?<!(?:would|['’]d) )like"
    r"|love|enjoy|hate|dislike|detest|despise|avoid|refuse|stand|rather|fan|into|favou?r|aversion"
    r"|averse|preference|interest(?:ed)?)\b|\bmy (?:\w+ )?(?:favou?rite|hobby|preference)"
    r"|我[^，。,]{0,6}(?:喜欢|讨厌|偏好|偏爱|习惯|爱好|受不了|爱[吃喝看]|不[吃喝]|兴趣)",
    "habit": r"\bi (?:\w+ly )?(?:always|never|only|usually|tend to|do not|don['’]t|can['’]?t|cannot"
    r"|won['’]t|will not|find|follow)\b|我[^，。,]{0,3}(?:从来|从不|平时|一直|通常|一般|只|不能)",
    "being": r"\bi(?:['’]m| am) (?:an?|the|from|not an?|\d+|\w+(?:ic|an|ed|ant|ent|ly))\b"
    r"|\b(?:i|we)(?:['’]ve| have| am|['’]m)? (?:\w+ )?(?:live|living|moved|work|working|study|teach"
    r"|own|run|speak|grew up|born|suffer)\b|\bi have\b(?! to| been)|\bcall me\b|allerg"
    r"|\bmy (?:\w+ )?(?:name|job|birthday|e-?mail|address|age|language)\b"
    r"|我[^，。,]{0,4}(?:叫|是|住|搬|岁|有|养|负责|做)|我在.{1,15}(?:工作|上班|做|读)|叫我|过敏"
    r"|我的(?:名字|生日|职业|工作)|我今年",
    "standing": r"\b(?:always|never|only|from now on|going forward|instead|must|every|whenever"
    r"|at all times|in future|no more|all)\b"
    r"|只|仅|以后|今后|从现在|一律|始终|必须|务必|每次|[改换][成为用看]|统一|所有|都用|不能|不得",
    "command": r"(?:^|[,:;—] ?)(?:(?:please|and|but|also|actually|ok|okay|now|just|let['’]s|you"
    r"|can you|could you|i (?:want|need) you to|should|must) )*(?:always|never|only|don['’]t|do not"
    r"|stop|use|keep|stick|exclude|include|ignore|avoid|answer|reply|respond|write|switch|focus"
    r"|limit|restrict|round|make sure|remember|be|no|leave out|skip|assume|treat|format|speak)\b"
    r"|(?:^|[，,：])(?:请你?|那就?|麻烦|还是|你|我们|以后|今后|接下来|千万|都)*"
    r"(?:只|仅|不要|别|不许|禁止|排除|剔除|忽略|用|[改换][成为用看]|记住|始终|一律|统一|回答|务必)",
    "plan": r"\b(?:remind|to-?do|next step|later|still (?:need|have)|i['’]ll|i will|get back)\b"
    r"|提醒|待办|下一步|稍后|回头|还[得要]|我会",
    "finding": r"\b(?:because|cause|due to|total|confirmed|decided|in short|overall|therefore"
    r"|result|average|fell|rose|grew|dropped|successfully|has been|have been)\b|%"
    r"|因为|原因|结论|综上|决定|共计|总计|平均|下降|增长|成功|已",
    "courtesy": r"\b(?:thanks?|hi|hello|hey|bye|goodbye|wow|great|awesome|amazing|glad|sorry"
    r"|welcome|appreciate|congrats|cool)\b|谢|[你您]好|再见|不客气|哈哈|加油|祝",
    "supposing": r"\b(?:if i|what if|suppose|imagine|pretend|hypothetically|let['’]s say|i wish"
    r"|role-?play|used to)\b|如果|假如|假设|要是|假装|扮演",
}
_CUES = {name: regex.compile(pattern) for name, pattern in _PATTERNS.items()}
_NAME = regex.compile(r"(?<=[\p{L}\d,] )(?!I\b)\p{Lu}\p{L}|\w[_@]\w|《")

CUE_NAMES = (*_CUES, "name")


def cues_of(sentence: str) -> frozenset[str]:
    lowered = sentence.lower()
    found = {name for name, pattern in _CUES.items() if pattern.search(lowered)}
    return frozenset(found | {"name"} if _NAME.search(sentence) else found)
