"""The shop's range and the words of its generated reviews. Bars separate choices."""

from typing import NamedTuple


class Aspect(NamedTuple):
    subjects: str
    bad: str
    good: str
    bad_details: str
    good_details: str


class Category(NamedTuple):
    name: str
    products: tuple[str, str, str, str]  # a user's taste is for one of these, not for the whole category
    aspects: tuple[Aspect, Aspect]


PRICE = Aspect(
    "the price|the value for money|the cost",
    "unfair|disappointing|ridiculous|bad",
    "fair|great|excellent|a nice surprise",
    "it is a waste of money at this price|cheaper models are better value|I regret paying so much money",
    "it is a great bargain for the money|it is worth every penny|I am happy with what I paid",
)
DELIVERY = Aspect(
    "the delivery|the shipping|the packaging",
    "terrible|careless|a mess|poor",
    "prompt and careful|perfect|excellent|great",
    "the parcel arrived late and the box was damaged|the courier lost the package for a week",
    "the parcel arrived early and safely packed|the courier delivered the box in perfect shape",
)
BUILD = Aspect(
    "the build quality|the material|the construction",
    "weak and flimsy|poor|awful|disappointing",
    "solid|strong and sturdy|impressive|superb",
    "a plastic part broke within a month|the cheap hinge failed and the frame cracked",
    "the metal parts feel strong and durable|it is well made and the frame is solid",
)
SERVICE = Aspect(
    "the customer service|the support team|the seller",
    "rude|useless|unhelpful|frustrating",
    "friendly|helpful|wonderful|kind",
    "support ignored my emails about the warranty|the seller refused a refund",
    "support kindly answered my email the same day|the seller was glad to honour the warranty",
)
SOUND = Aspect(
    "the sound|the bass|the tone",
    "harsh|dull and muddy|weak|horrible",
    "warm and clear|rich|beautiful|amazing",
    "an annoying hiss ruins the music|the treble is painful at high volume",
    "music sounds lively at any volume|I love how clear the treble and vocals sound",
)
BATTERY = Aspect(
    "the battery|the battery life|the charging",
    "poor|pathetic|weak|a problem",
    "excellent|great|outstanding|strong",
    "the battery is dead after two hours|the charger fails to charge it overnight",
    "one charge easily lasts the whole week|the battery stays strong for many hours",
)
COMFORT = Aspect(
    "the fit|the padding|the comfort",
    "awkward|painful|poor|irritating",
    "comfortable|lovely|perfect|great",
    "the tight straps hurt my shoulders|the stiff padding makes my back ache",
    "the soft padding is a pleasure all day|the straps fit my shoulders comfortably",
)
EASE = Aspect(
    "the setup|the manual|the control panel",
    "confusing|difficult|frustrating|a nightmare",
    "easy|clear|simple and helpful|a joy",
    "I struggled with the instructions and the menus|the confusing buttons make every setting a pain",
    "the instructions made it easy to install|the buttons and menus are easy to learn",
)
CLEANING = Aspect(
    "the cleaning|the washing up|the rinsing",
    "messy|annoying|difficult|a pain",
    "easy|effortless|pleasant|quick and easy",
    "nasty stains stay even after the dishwasher|dirty grease gets stuck where no sponge can wash it",
    "it comes out of the dishwasher perfectly clean|a quick rinse with soap leaves it nice and clean",
)
PICTURE = Aspect(
    "the picture|the screen|the focus",
    "blurry|dull|poor|terrible",
    "sharp and bright|stunning|gorgeous|excellent",
    "photos look ugly and grainy in low light|the colours in every image are wrong",
    "photos look beautiful even in low light|the colours in every image are brilliant",
)

COMMON_ASPECTS = (BUILD, PRICE, DELIVERY, SERVICE)
CATEGORIES = (
    Category("Audio", ("Headphones", "Speaker", "Earbuds", "Radio"), (SOUND, BATTERY)),
    Category("Instruments", ("Guitar Amp", "Keyboard", "Microphone", "Effects Pedal"), (SOUND, EASE)),
    Category("Kitchen", ("Blender", "Coffee Maker", "Air Fryer", "Juicer"), (CLEANING, EASE)),
    Category("Cameras", ("Action Camera", "Compact Camera", "Drone", "Camcorder"), (PICTURE, BATTERY)),
    Category("Outdoors", ("Backpack", "Camp Chair", "Hammock", "Rain Jacket"), (COMFORT, CLEANING)),
    Category("Computers", ("Monitor", "Tablet", "Projector", "E-Reader"), (PICTURE, EASE)),
)
SERIES = "Alder|Basalt|Cedar|Delta|Ember|Fjord|Granite|Harbour|Indigo|Juniper|Kestrel|Lumen|Meadow"

FRAMES = (
    "{subject} is {verdict}|I found {subject} {verdict}|{subject} turned out to be {verdict}|"
    "honestly, {subject} is {verdict}|so far {subject} has been {verdict}|for me {subject} was {verdict}"
)
MIDDLING = "about average|what you would expect|ordinary|much like the others"
OPENINGS = (
    "I bought this {product} last month|this is my second {product}|I use this {product} most days|"
    "I ordered the {product} for a trip|the {product} replaces an older one|"
    "we have had the {product} for a few weeks|I compared several before choosing this {product}"
)
# From one star to five.
TITLES = (
    "Terrible {product}|Avoid it|Very disappointed|A bad buy",
    "Disappointing {product}|Not good|Too many problems|Expected better",
    "An average {product}|Mixed feelings|Does the job|Some ups, some downs",
    "Good {product}|Happy with it|A nice buy|Works well",
    "Excellent {product}|Love it|Highly recommended|Could not be happier",
)
CLOSINGS = (
    "I hate it and sent it back|the worst {product} I have owned|avoid this one",
    "I would not recommend it|overall I am disappointed|I regret choosing this {product}",
    "it will do for now|I may try another next time|overall it is an ordinary {product}",
    "overall I am pleased|a good {product} on the whole|I would recommend it",
    "I love this {product}|the best {product} I have owned|I am delighted and would buy it again",
)
