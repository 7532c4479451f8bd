"""Words by the part that they play, model-labelled. They are normalised like any text before use."""

NEGATIONS = """
zero not nt no never none nothing nobody nowhere neither nor cannot cant dont doesnt didnt isnt wasnt arent
werent wont wouldnt couldnt shouldnt hasnt havent hadnt aint without hardly barely scarcely rarely seldom
nicht kein keine keinen nie niemals nunca jamas tampoco pas jamais
لا لم لن ليس ليست ما مش مو غير بدون ولا ولم ولن وما وليس وغير ومش مب ماهو مافي مافيه مفيش فلا فلم عدم وعدم
ومو موب مهب مهو ماني ماهي مافيها وليست وبدون
"""

CONTRASTS = "but however aber pero mais لكن ولكن لكنه لكنها ولكنه ولكنها لاكن ولاكن"

BOOSTERS = """
very really extremely absolutely so incredibly totally completely highly super truly especially utterly
exceptionally most
"""

DAMPENERS = "slightly somewhat kinda fairly little bit marginally"

# What follows these is wished for or supposed, and so is not praise.
WISHES = "wish wished should could if unless hope hoping hoped expected supposed"

# What opens a clause with one of these asks for something, and so is not praise either.
REQUESTS = "please pls plz kindly"
# To wish for one of these is to complain.
REMEDIES = "improve improved fix fixed stop change redesign rethink reconsider"

# "I cannot praise it enough" is praise.
PRAISE_VERBS = "recommend praise thank say speak rave"
# "Without a doubt" negates nothing that follows it.
DOUBTS = "doubt question hesitation hesitate exception"

# A clause may end before one of these.
CONJUNCTIONS = "and while though although yet whereas und y et"

# A sentence with one of these is often about another product or what might be, or is two-sided.
INDIRECT = """
if unless other others another previous previously unlike whereas before old replace thought heard while
although though despite except sometimes
"""

# Function words of other languages, which no English sentence has.
FOREIGN = """
der das und ist sind ein eine nicht mit sehr auf ich wir auch fur aber leider el los una que muy para pero
por es le les est une tres pour avec che della sono molto muito nao het een niet
"""
# These have their English valence only in a sentence that has none of those.
HOMOGRAPHS = (
    "die dies war bad hell fast gift hat toll sin con cons pain plus dick fit lose not hate tire sale"
)

ARABIC_STOPS = """
في من على الى عن مع او ثم ان انه انها هذا هذه ذلك تلك هو هي هم انا نحن انت كان كانت يكون تكون قد لقد كل بعض
عند عندما عندهم لديهم حتى اذا لو كما بعد قبل بين حيث التي الذي اللي به بها له لها لهم لي فيه فيها فيهم منه
منها عليه عليها و ب ل ف ك يا اي هناك هنا ايضا وهو وهي وفي ومن وكان وكانت وان وانا وقد فقط شي شيء وعلى
"""

# Never a topic, in English and six more European languages. The sentiment models still read them.
STOPS = """
a about above across actually after again against ago all almost along already also although always am among
an and another any anyone anything anyway anywhere are around as at away back be because been before behind
being below between both by came can come comes coming definitely did do does doing done down during each
either else enough etc even ever every everyone everything few find first five for found four from get gets
getting give given gives go goes going gone got had has have having he her here heres hers herself hes him
himself his how i id ill im in instead into is it its itself ive just keep kind know last least less let lot
lots made make makes making many may maybe me might mine more mostly much must my myself need needed needs
next now of off often oh on once one ones only onto or other others otherwise our ours ourselves out over
overall own per perhaps probably put quite rather really said same saw say says see seem seemed seems seen
several shall she shes simply since some someone something sometimes soon still such sure take taken takes
than that thats the their theirs them themselves then there theres these they theyre theyve thing things
think this those though thought three through throughout thus till to too took try tried two under until up
upon us use used uses using usually via want wanted wants was way we wed well went were weve what whatever
whats when where whether which while who whole whom whose why will with within would yes yet you youd youll
your youre yours yourself youve able second far felt feel big bit real look looks looked looking tell
certainly exactly couple b c d e f g h j k l m n o p q r s t u v w x z ll re ve don didn doesn isn wasn el
la los las un una de del que y en es por con para muy se su lo al le les des du et est une pas pour dans
nous sur avec tres il je au qui ne ce der die das und ist ein eine nicht mit zu den sehr auf wir von auch
war sich fur dem ich di che non della sono molto da si ma ha com uma muito nao het een van
جدا جد بس مره كثير كثيرا كتير اكثر بشكل الا لان لانه يعني نوعا صراحه بصراحه والله خاصه خصوصا يوجد يعتبر
عموما كذلك دائما كذا زي مثل انهم واحد اول ولكم حد ولو بالنسبه فعلا حقا للغاية وكل كله اني لك علي يمكن
"""

# Opinions on anything at all, beside those that the lexicon scores high. They are never a topic.
GENERAL_OPINIONS = """
good great nice fine bad ok okay like liked likes pretty decent better worse recommend recommended wow
awesome favorite favourite poor pleased perfectly fab superb terrific exceptional incredible exceptionally
phenomenal stunning nicely flawless flawlessly pros cons plus unfortunately garbage rubbish junk
unacceptable atrocious abysmal appalling horrendous poorly downside drawback mediocre meh truly true
honestly
ممتاز ممتازه رائع رائعه رايع روعه مذهل افضل اروع خرافي جيد جيده جميل جميله حلو حلوه مميز مميزه انصح احب
احببت اعجبني عجبني استمتعت يستحق رديء رديئه سيء سيئه سئ سيئ للاسف مخيب اسوا اسوء فاشل زفت باس عادي
"""

# The frame of any review, and not its subject: when, with whom, and the act of buying and reviewing.
FRAME = """
review reviewer reviewed star rating product item bought buy buying purchase purchased purchasing day week
month year time today husband wife friend weekend place people friends experience stayed stay staying trip
told asked decided thanks thank please fact point course right left end half second third start started
believe guess mind reason http https www com showreview stuff okay yeah update bottom latest visit return
returned compared different particular particularly general generally especially finally unlike
مره مرات يوم تجربه تجربتي تقييم زياره جربت السلام عليكم ورحمه وبركاته الله اتمني قال قلت يقول عشان كنت عنده
احد ذاك وش ايش ناس
"""
