"""Add what is heard to a caption, by the three templates of CMU-VIDION (Yao, Li and Metze, TRECVID 2022).

The templates say who or what sounds, which instrument plays, and whether there is music in the background.
Labels are AudioSet's, known here by their first name in lower case: "Baby cry, infant cry" is "baby cry".
"""

import re
from collections.abc import Iterable, Mapping

from shotseek.models.tagger import MIN_SCORE
from shotseek.records import Evidence


def _names(text: str) -> list[str]:
    return [" ".join(name.split()) for name in text.split(",")]


def _phrases(groups: Mapping[str, str]) -> dict[str, str]:
    return {name: phrase for phrase, names in groups.items() for name in _names(names)}


_MAKERS = _phrases(
    {
        "someone talking": "speech, narration, speech synthesizer",
        "a man talking": "male speech",
        "a woman talking": "female speech",
        "a child talking": "child speech, babbling",
        "people talking": "conversation, chatter, hubbub",
        "someone whispering": "whispering",
        "someone shouting": "shout, yell, bellow, whoop, battle cry, screaming",
        "children playing": "children playing, children shouting",
        "someone laughing": "laughter, giggle, snicker, belly laugh, chuckle",
        "a baby laughing": "baby laughter",
        "someone crying": "crying, whimper, wail",
        "a baby crying": "baby cry",
        "someone singing": "singing, yodeling, synthetic singing, a capella, vocal music",
        "a man singing": "male singing",
        "a woman singing": "female singing",
        "a child singing": "child singing",
        "a choir singing": "choir",
        "people chanting": "chant, mantra",
        "someone rapping": "rapping, beatboxing",
        "someone whistling": "whistling",
        "someone coughing": "cough, throat clearing",
        "someone sneezing": "sneeze",
        "someone snoring": "snoring",
        "someone walking": "walk, shuffle",
        "someone typing": "typing, typewriter, computer keyboard",
        "people clapping": "applause, clapping",
        "a crowd cheering": "cheering",
        "a dog barking": "dog, bark, bow-wow, yip, canidae",
        "a cat meowing": "cat, meow, caterwaul",
        "a cat purring": "purr",
        "a horse neighing": "neigh",
        "a horse trotting": "clip-clop",
        "a cow mooing": "cattle, moo",
        "a pig grunting": "pig, oink",
        "an animal bleating": "goat, sheep, bleat",
        "a rooster crowing": "crowing",
        "chickens clucking": "chicken, cluck",
        "a duck quacking": "duck, quack",
        "birds chirping": "bird, bird vocalization, chirp",
        "a crow cawing": "crow, caw",
        "an owl hooting": "owl, hoot",
        "frogs croaking": "frog, croak",
        "insects buzzing": "insect, mosquito, fly, bee",
        "crickets chirping": "cricket",
        "wind blowing": "wind, wind noise (microphone), rustling leaves",
        "thunder rumbling": "thunder, thunderstorm",
        "rain falling": "rain, raindrop, rain on surface",
        "waves breaking": "ocean, waves",
        "water running": "stream, waterfall, trickle, water tap, pour, gush, sink (filling or washing)",
        "a fire crackling": "fire, crackle",
        "food sizzling": "frying (food), sizzle",
        "a car passing": "car, car passing by, race car",
        "an engine running": """engine, idling, accelerating, engine starting, light engine (high frequency),
            medium engine (mid frequency), heavy engine (low frequency)""",
        "a horn honking": "vehicle horn, toot, air horn",
        "a siren wailing": """siren, civil defense siren, emergency vehicle, police car (siren),
            ambulance (siren), fire engine""",
        "a train passing": "train, rail transport, railroad car, subway",
        "an aircraft flying": "aircraft, fixed-wing aircraft, aircraft engine, jet engine, propeller",
        "a helicopter flying": "helicopter",
        "a motorcycle running": "motorcycle",
        "a chainsaw running": "chainsaw",
        "a clock ticking": "clock, tick, tick-tock",
        "a bell ringing": "bell, church bell, bicycle bell, jingle bell, doorbell, ding-dong",
        "a phone ringing": "telephone, telephone bell ringing, ringtone",
        "an alarm sounding": "alarm, alarm clock, car alarm, fire alarm, smoke detector, buzzer",
        "guns firing": "gunshot, machine gun, fusillade, artillery fire",
        "fireworks exploding": "fireworks, firecracker",
        "glass breaking": "shatter",
    }
)

_INSTRUMENTS = _phrases(
    {
        "a guitar": "guitar, steel guitar, strum, tapping (guitar technique)",
        "an organ": "organ, electronic organ, hammond organ",
        "a keyboard": "keyboard (musical), sampler",
        "drums": "drum, drum kit, drum machine, drum roll, snare drum, bass drum, rimshot, timpani",
        "cymbals": "cymbal, hi-hat",
        "strings": "string section, bowed string instrument, pizzicato",
        "a violin": "violin",
        "a French horn": "french horn",
        "bagpipes": "bagpipes",
    }
) | {
    name: f"{'an' if name[0] in 'aeio' else 'a'} {name}"
    for name in _names(
        """electric guitar, acoustic guitar, bass guitar, banjo, sitar, mandolin, zither, ukulele, piano,
        electric piano, synthesizer, harpsichord, tabla, tambourine, maraca, gong, marimba, glockenspiel,
        vibraphone, steelpan, orchestra, trumpet, trombone, cello, double bass, flute, saxophone, clarinet,
        harp, harmonica, accordion, didgeridoo, shofar, theremin, singing bowl"""
    )
}

# Kinds of music, beside the many that have the word in their name.
_MUSIC = _names(
    """musical instrument, plucked string instrument, percussion, mallet percussion, brass instrument,
    wind instrument, heavy metal, punk rock, grunge, progressive rock, rock and roll, psychedelic rock,
    rhythm and blues, reggae, country, bluegrass, funk, jazz, disco, opera, techno, dubstep, drum and bass,
    electronica, flamenco, blues, afrobeat, ska, song, lullaby"""
)

# These describe the recording, or are too broad to be worth words.
_VAGUE = _names(
    """silence, inside, outside, reverberation, echo, noise, environmental noise, static, mains hum, hum,
    distortion, sidetone, cacophony, white noise, pink noise, field recording, sound effect, effects unit,
    chorus effect, animal, domestic animals, livestock, wild animals, fowl, vehicle, motor vehicle (road),
    mechanisms, tools, liquid, hands"""
)


def tags_of(evidence: Iterable[Evidence]) -> dict[str, float]:
    """The best score of each label in the sound evidence of a video, or of some of its shots."""
    return {item.text: item.confidence for item in sorted(evidence, key=lambda item: item.confidence)}


def add_sounds(caption: str, tags: Mapping[str, float]) -> str:
    """Extend a caption, as in "A man rides, with a dog barking and music playing in the background."

    `tags` maps an AudioSet label to its score. Unsure tags, and what the caption already says, add nothing.
    """
    sure = sorted((label for label in tags if tags[label] >= MIN_SCORE), key=lambda label: -tags[label])
    names = [label.partition(",")[0].lower() for label in sure]
    music = [name for name in names if name in _INSTRUMENTS or name in _MUSIC or _is_music(name)]
    others = [name for name in names if name not in music and name not in _VAGUE]
    said = set(re.findall(r"\w+", caption.lower()))
    phrases = [phrase for phrase in (_maker(others, said), _music(music, said)) if phrase]
    sentence = caption.rstrip(" .")
    if not phrases or not sentence:
        return caption
    return f"{sentence}, with {' and '.join(phrases)}{'.' if caption.rstrip().endswith('.') else ''}"


def _is_music(name: str) -> bool:
    return "music" in name.split() and name not in _MAKERS


def _maker(names: list[str], said: set[str]) -> str | None:
    known = [_MAKERS[name] for name in names if name in _MAKERS]
    # AudioSet's general labels outscore the particular ones under them, which say more.
    known.sort(key=lambda phrase: phrase.startswith("someone"))
    unknown = [f"the sound of {name.partition(' (')[0]}" for name in names if name not in _MAKERS]
    phrase = next(iter(known + unknown), None)
    return phrase if phrase and phrase.split()[-1] not in said else None


def _music(names: list[str], said: set[str]) -> str | None:
    if instrument := next((_INSTRUMENTS[name] for name in names if name in _INSTRUMENTS), None):
        return f"{instrument} playing" if instrument.split()[-1] not in said else None
    return "music playing in the background" if names and "music" not in said else None
