"""Each source's own words for what a shopper did."""

import re
import unicodedata

_WORDS = {
    "view": """view views viewed viewitem viewproduct productview productviewed pageview detailview pv
        detailpageview click clicks clicked productclicked watch watched play played read""",
    "cart": """cart carts addtocart addedtocart addcart cartadd productadded productaddedtocart addtobasket
        basket""",
    "purchase": """purchase purchases purchased buy bought order orders ordered transaction ordercompleted
        purchasecomplete checkoutcompleted""",
    "review": "review rating rate rated",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}


def kind_of(cell: object) -> str | None:
    """
    >>> [kind_of(word) for word in ("Add to Cart", "transaction", "remove_from_cart")]
    ['cart', 'purchase', None]
    """
    return _KINDS.get(re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(cell)[:50]).lower()))


def is_behaviour(cell: object) -> bool:
    return kind_of(cell) not in (None, "review")
