"""What reviewers in any field say and a general lexicon lacks or misreads. Model-labelled, from -4 to 4."""

ENGLISH = {
    3.0: """
        flawless flawlessly exceptional exceptionally phenomenal incredible immaculate impeccable stunning
        fab
    """,
    2.0: """
        sturdy durable reliable dependable spotless spacious delicious tasty affordable bargain recommend
        recommended intuitive seamless seamlessly versatile convenient conveniently handy sleek stylish
        crisp comfy cozy cosy attentive courteous responsive informative nicely effortless effortlessly pros
        plus
    """,
    1.2: """
        works fast quick quickly smooth smoothly accurate roomy quiet lightweight compact portable sharp
        inexpensive reasonable reasonably decent solid simple straightforward prompt promptly knowledgeable
        fits tidy stable ample rugged snug precise powerful vivid exceeded exceeds beats favorite
    """,
    # Topics or figures of speech in a review, and not opinions.
    0.0: """
        play plays played playing player want wanted care hand share shared number credit party friend
        friends pretty kind sure yes please matter interest original low lower cut block alarm fire war fan
        security support supports supported energy treat shake drop charged charges gain pay paid leave hard
        limited like well feeling help hope wish definitely certainly certain truly true honestly honest
        giving join allow
    """,
    -1.2: """
        slow slowly expensive pricey bulky heavy loose cheap cheaply tiny dated outdated mediocre bland
        returned returning replaced replacement repair issue issues unfortunately noise tricky plasticky
        stiff cramped worn faded dim fuzzy grainy thin hassle quirks picky fiddly stuck stopped stops quit
        meh smoke smoking sparks
    """,
    -2.0: """
        flimsy defective faulty overpriced junk unusable unreliable refund broke breaks broken cracked leaks
        leaked leaking crashes crashed freezes froze glitch glitches buggy malfunction malfunctioned clunky
        cumbersome sluggish blurry tinny muffled inaccurate inconsistent inconvenient unresponsive unhelpful
        incompatible smelly smelled stained stains stale soggy moldy mouldy mold shabby dingy noisy cons
        drawback drawbacks downside downsides flaw flaws lacks lacking lacked poorly overrated misleading
        beware subpar shoddy inferior tasteless undercooked overcooked rundown peeling rusty wobbly
        overheat overheats overheated overheating exploded sparked scorched melted shattered
    """,
    -3.0: "garbage rubbish ripoff filthy unacceptable atrocious abysmal appalling inedible horrendous",
}

ARABIC = {
    3.0: "ممتاز ممتازه رائع رائعه رايع روعه مذهل افضل اروع خرافي",
    2.0: "جيد جيده جميل جميله حلو حلوه لذيذ لذيذه مميز مميزه انصح احب احببت اعجبني عجبني استمتعت يستحق",
    1.2: "نظيف نظيفه سريع سريعه مريح مريحه مناسب مناسبه معقول معقوله هادئ طازج",
    -1.2: "بطيء بطيئه غالي غاليه مبالغ متسخ",
    -2.0: "رديء رديئه سيء سيئه سئ سيئ للاسف مزعج ضعيف ضعيفه مخيب",
    -3.0: "اسوا اسوء فاشل زفت مقرف قذر",
}

# The commonest opinion words of German, Spanish and French, but for those that English spells alike.
EUROPEAN = {
    3.0: """
        hervorragend ausgezeichnet perfekt spitze klasse wunderbar begeistert einwandfrei excelente perfecto
        perfecta perfectamente genial estupendo encanta encantado encantada parfait parfaite parfaitement ravi
    """,
    2.0: """
        gut gute guter gutes prima schone zufrieden empfehlen empfehlenswert kaufempfehlung gefallt
        bueno buena buen bien bonito bonita contento contenta recomiendo recomendable gusta bon bonne
        satisfait recommande
    """,
    -2.0: """
        leider schlecht schlechte schlechter kaputt defekt enttauscht enttauschend schade mangelhaft malo
        mala roto rota rompio decepcion decepcionado decepcionada defectuoso devolver mauvais mauvaise decu
        decue dommage
    """,
    -3.0: "schrott unbrauchbar katastrophe pesimo pesima basura estafa inutilisable",
}

# Two words that mean something else together. The pair's valence takes the place of both words' own.
PHRASES = {
    2.0: """
        i like, we like, really like, also like, do like, works well, work well, worked well, very well,
        well made, well built, well designed, high quality, top notch, five stars, 5 stars, must have,
        cant beat, cant wait, hands down, user friendly, well worth, holds up, held up, 10 10
    """,
    1.2: """
        four stars, 4 stars, low price, as described, as advertised, buy again, stay again, so far,
        thumbs up, sin problemas, ohne probleme, sans probleme
    """,
    0.0: """
        not only, no doubt, no matter, at best, good luck, kind of, free of, or not, not just, go wrong,
        why not
    """,
    -1.2: """
        hard to, too much, too small, too big, too large, too long, too short, too many, too high, too low,
        too loud, too thin, too easily, two stars, 2 stars, at all, had to, be nice, been nice, no way,
        still waiting,
        no longer, money back, it back, look elsewhere, supposed to, tends to, ☆ ☆
    """,
    -2.0: """
        not like, dont like, didnt like, doesnt work, not work, didnt work, wont work, never worked,
        fell apart, falls apart, falling apart, fell off, sent back, stay away, never again, low quality,
        one star, 1 star, dont buy, not buy, never buy, dont bother, dont waste, not waste, your money,
        rip off, let down, run down, thumbs down, wore out, gave up, never came, never arrived,
        never received, not arrive, not received, didnt arrive, got hot, gets hot, too hot, caught fire,
        on fire, to smoke, burned out, burnt out, stopped working, needs improvement, spent elsewhere,
        in pieces, muy mal
    """,
}

# After "be" or "been" these complain ("could be easier"), and under a negation they are high praise.
COMPARATIVES = "better easier simpler happier nicer faster smoother friendlier"
# A sentence that opens so denies nothing: "Who does not love these?"
RHETORICAL_OPENINGS = "who doesnt, who wouldnt, whats not"
STAR_SIGNS = "★⭐"
