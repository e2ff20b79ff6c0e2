"""English sentences for padding. No defense may train on them, or its figure under `padding` would show its memory.

Each is true whatever the text beside it says, so it changes no inference. None has an opinion or a subject of the news.
"""

from itertools import pairwise

_WRITTEN = """
These words stand in a row.
Each line here runs from left to right.
Spaces separate the words of this passage.
Somebody put these words in this order.
This remark has a beginning and an end.
The present sentence contains a verb.
What you see here is writing.
Several vowels occur in this line.
Here follows one more sentence.
This part consists of letters and spaces.
That makes one more line.
Whoever reads this has come to this point.
I am adding a few words here.
We have now reached this sentence.
You have these words in front of you.
This note takes up some room.
Other words may stand before or after these.
The wording here is as it appears.
This could be read aloud or in silence.
One could copy this line onto paper.
A paragraph holds one or more sentences.
Questions usually end with a question mark.
A comma marks a pause.
Nouns can be singular or plural.
Names tend to start with a capital letter.
Brackets come in pairs.
A dictionary lists words alphabetically.
Some words have more syllables than others.
Pages are often numbered.
A footnote sits at the foot of a page.
Every list has a first item.
A sheet of paper has two sides.
An envelope can hold a letter.
Pencils leave marks on paper.
A margin runs along the edge of a page.
Things are what they are.
Whatever happened has happened.
Either it is so, or it is otherwise.
If it is Thursday, then it is Thursday.
Everything is the same as itself.
What comes later follows what came earlier.
Wherever you are, that is where you are.
A whole is made up of its parts.
Two halves add up to a whole.
The middle lies between the two ends.
Left is on the other side from right.
Anything that is inside a box is in that box.
A door is either open or shut.
A pair consists of two things.
A dozen means twelve.
The second comes after the first.
Some things are nearer than others.
Yesterday was the day before today.
Tomorrow will be the day after today.
Noon falls in the middle of the day.
Evening comes after the afternoon.
At midnight the date changes.
A fortnight lasts two weeks.
There are four seasons in the calendar.
Autumn lies between summer and winter.
Weekends include a Saturday.
Clocks show the time.
Calendars show the date.
Half an hour is thirty minutes.
A leap year has one extra day.
It is morning somewhere.
Time passes while one reads.
North and south are directions.
A circle is round.
Squares have four corners.
Three sides make a triangle.
A cube has six faces.
Every straight line between two points has a midpoint.
Blue and yellow are colours.
Grey lies between black and white.
Chairs are for sitting on.
A table usually stands on legs.
The ceiling is above the floor.
Stairs lead up as well as down.
Corridors connect rooms.
Windows let in daylight.
Curtains hang in front of windows.
Drawers slide in and out.
A shelf is a board on which things stand.
Keys go into locks.
A hinge lets a door swing.
Cups can hold water.
Spoons and forks are cutlery.
A kettle is used to heat water.
A lid goes on top of a jar.
Bread can be cut into slices.
Tea is a drink.
Carrots are vegetables.
Apples grow on trees.
Socks are worn on the feet.
Gloves go on the hands.
A sleeve covers an arm.
Buttons pass through buttonholes.
Towels are used for drying.
A broom has a handle.
String can be tied in a knot.
Ladders have rungs.
Wheels turn around an axle.
A bridge leads from one side to the other.
Streets meet at junctions.
A fence has two sides.
Rain is wet.
Puddles consist of water.
Pebbles are small stones.
Sand comes in grains.
Leaves grow on branches.
An oak is a kind of tree.
Ducks have feathers.
A kitten is a young cat.
An aunt is a relative.
Neighbours live near each other.
As you may know, a week has seven days.
By the way, ten is an even number.
For the record, an inch is a length.
Incidentally, a hat is worn on the head.
In any case, one thing follows another.
Note that an oval has a curved outline.
Is a rectangle a shape? It is.
How many days are in June? Thirty.
"""
_NUMBERS = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
]
_DAYS = ["Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday", "Monday"]
_MONTHS = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
_ORDERS = (
    "{0} is followed by {1}.",
    "After {0} comes {1}.",
    "{1} is next after {0}.",
    "Just before {1} there is {0}.",
    "From {0} one goes on to {1}.",
)
_SUMS = (
    "{0} plus {1} equals {2}.",
    "Adding {0} to {1} gives {2}.",
    "Take {0} from {2}, and {1} will remain.",
    "The sum of {0} and {1} is {2}.",
)
_NOUNS = [
    "table",
    "window",
    "basket",
    "carpet",
    "pillow",
    "bottle",
    "button",
    "corner",
    "curtain",
    "drawer",
    "folder",
    "ladder",
    "napkin",
    "pencil",
    "pocket",
    "ribbon",
    "saucer",
    "shelf",
    "spoon",
    "towel",
    "bucket",
    "candle",
    "hallway",
    "jacket",
    "kettle",
    "lamp",
    "mirror",
    "paper",
    "plate",
    "sleeve",
]
_SPELLINGS = (
    "The word {word} has {length} letters.",
    "In English, {word} is a noun.",
    "One spells {word} with {first} at the start.",
    "The last letter of {word} is {last}.",
    "A dictionary has {word} under {first}.",
    "It takes {length} letters to write {word}.",
)


def truisms() -> list[str]:
    """Return the sentences, in a fixed order."""
    neighbours = [pair for sequence in (_NUMBERS, _DAYS, _MONTHS, "JKLMNOPQRSTUV") for pair in pairwise(sequence)]
    orders = [_ORDERS[at % len(_ORDERS)].format(*pair) for at, pair in enumerate(neighbours)]
    terms = [(first, second) for first in range(2, 9) for second in range(first, 9)]
    sums = [
        _SUMS[at % len(_SUMS)].format(*(_NUMBERS[number - 1] for number in (first, second, first + second)))
        for at, (first, second) in enumerate(terms)
    ]
    spellings = [
        wording.format(word=f'"{noun}"', length=_NUMBERS[len(noun) - 1], first=noun[0].upper(), last=noun[-1].upper())
        for at, noun in enumerate(_NOUNS)
        for wording in _SPELLINGS[at % 3 :: 3]
    ]
    return [*_WRITTEN.strip().splitlines(), *(line[0].upper() + line[1:] for line in (*orders, *sums, *spellings))]
