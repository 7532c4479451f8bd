"""Words that the published lists lack or get wrong for reviews, model-labelled."""

OBSCENITY_LANGUAGES = ("english", "german", "spanish", "french", "arabic")

# Each is a pattern for a whole word.
OBSCENITIES = r"""
\w*f+u+c+k\w* f+c+k\w* \w*sh+i+t+(?:s|y|e|ty|ter|ting|ted|tiest|tier|hole|load|head|storm|show)?
(?:bad|big|cheap|dumb|fat|half|jack|kick|lame|smart|wise)ass(?:ed|es)? ass(?:hole|hat|wipe)?e?s assed
arse(?:d|s|holes?)? \w*bitch\w* bastards cunt\w* dick(?:s|head\w?) douche(?:y|bag\w?) fags? piss\w* pricks?
sluts? slutty whore\w* wank\w* twats? (?:god)?damn(?:ed|it)? dammit crap\w{0,5} effing? f-?ing? frigg\w+
retards orgasm\w* sucked sucky scumbags? turds? \w*scheiss\w* beschissen\w* verarsch\w*
joder jodid\w+ putos? putas cojones freakin\w? (?:the|as|like|living|to)\shell hell\s(?:of|no|yeah?)
"""

# On the lists, and far more often innocent in a review. Commas part them.
INNOCENT = """
big black,butt,cornhole,domination,escort,fingering,girl on,hard core,hardcore,hoe,jelly donut,
nipple,nipples,nude,panties,panty,pegging,scat,sexy,snatch,strap on,taste my,tied up,tight white,tongue in a,
twinkie,xx,mf,how to kill,rosette,nackt,poppen,schiesser,concha,martillo,trio,infierno,bite,bitte,con,bosser,
folle,gerbe,gerber,pedale,peter,veuve,negro,sharma,zep,kos,nik,
حمام,لبن,شعر,ورا,مرات,مراتي,مراتى,جوزي,واقف,تعبان,اقعد,عايز,جاد,فرس,اركب,بتاع,مشتهي,محروم,متع,نكته,سلب,وسخ,
علق,جنس,لحس,لعق,اندر,بوكسر,فحل,زان,افضي,مبادل,بنوتي,بنوتى,كيشن,بلكيشن
"""

TITLES = "mr mrs ms miss dr doctor prof herr frau sr sra senor senora"

ROLES = """
owner manager server waiter waitress bartender barista host hostess chef cashier clerk employee receptionist
seller salesman saleswoman salesperson rep agent driver courier mechanic technician tech stylist dentist nurse
vet landlord supervisor ceo guy girl lady man woman gentleman named
"""

# Crimes and the like. They are not quoted of anyone who could be recognised, named or not.
WRONGDOING = r"""
stole\w? steals stealing thie(?:f|ves) theft robbed fraud\w* scam\w* crooks? criminals? con-?artists? conman
embezzl\w+ swindl\w+ cheat(?:s|ed|er|ers|ing)? liars? lied lying racis\w+ sexis\w+ bigot\w* homophob\w+
harass\w+ assault\w* molest\w+ groped abusive threaten\w+ perverts? predator drunk(?:ard)? alcoholic stoned
junkie addict drugs malpractice brib\w+ forged spat poisoned betrug\w* lugner\w* gestohlen dieb\w{0,2}
estaf\w+ ladron\w* mentiros\w+ حرامي نصاب كذاب سرق
"""

# Faults of conduct. They are not quoted of anyone who is named.
MISCONDUCT = r"""
rude\w* lies dishonest incompeten\w+ unprofessional idiots? morons? stupid jerk lazy arrogant condescending
disrespectful nasty creep\w* clueless insult\w+ yelled screamed ignored overcharged ripped refused attitude
unfriendly snotty snobby negligen\w+ unfreundlich\w* unverschamt\w* groser\w+ maleducad\w+
"""

# First names that are as often something else.
NOT_NAMES = "april may june august summer autumn dawn christian crystal ginger sandy cheyenne virginia"

STREET_TYPES = """
Street St Avenue Ave Road Rd Boulevard Blvd Lane Ln Drive Dr Court Ct Place Pl Way Parkway Pkwy Highway Hwy
Terrace Square Circle Crescent Close Trail Plaza Gardens Broadway
"""

# After one of these, a first name is a thing's or a place's: "my Martin", "in Austin".
BEFORE_THINGS = "a an the my our your his her their this that these those new old in on"
