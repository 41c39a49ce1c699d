"""From the glyphs that fonts name to the characters that people type."""

import re
import unicodedata

# PDFium's mark for a hyphen at the end of a line.
LINE_END_HYPHEN = "\x02"
CHINESE = re.compile("[\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
UNNAMED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")

# NFKC on the whole text would also change full-width punctuation, and turn 10² into 102.
_COMPATIBLE = [*range(0x2F00, 0x2FD6), *range(0xF900, 0xFB07)]
# Unicode has no decomposition for the simplified radicals.
_RADICALS = (
    "⺁厂⺇几⺎兀⺏尣⺐尢⺒巳⺓幺⺛旡⺝月⺟母⺠民⺩王⺫罒⺮竹⺼月⻁虎⻂衤⻄西⻅见⻆角⻈讠⻉贝⻋车"
    "⻐钅⻑長⻓长⻔门⻗雨⻘青⻙韦⻚页⻛风⻜飞⻝食⻠饣⻢马⻣骨⻤鬼⻥鱼⻦鸟⻧卤⻨麦⻩黄⻪黾⻫斉⻬齐"
    "⻭歯⻮齿⻯竜⻰龙⻲亀⻳龟⾭青"
)
_PLAIN = {
    **{code: unicodedata.normalize("NFKC", chr(code)) for code in _COMPATIBLE},
    **{ord(radical): plain for radical, plain in zip(_RADICALS[::2], _RADICALS[1::2], strict=True)},
    # Word's bullets and ticks, which its symbol fonts keep in the private area.
    **dict.fromkeys([0xF0B7, 0xF0A7, 0xF06C, 0xF06E, 0xF075, 0xF076, 0xF0D8], "•"),
    0: "",
    0xF0FC: "✓",
    0xF0FE: "☑",
    0xF052: "☑",
    0xF0A8: "☐",
    0xF0A3: "☐",
}
_SIMPLIFIED = _PLAIN | {ord("⼾"): "户"}
_TRADITIONAL_SIGNS = re.compile("[們這個為與說對會來時]")


def plain_characters(page_text: str) -> dict[int, str]:
    """A table for `str.translate`. One radical stands for both 戶 and 户, so the page decides."""
    return _PLAIN if _TRADITIONAL_SIGNS.search(page_text) else _SIMPLIFIED
