"""Find what NIST would refuse in a run file, or score otherwise than meant."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from shotseek.english import name_some
from shotseek.errors import FormatError
from shotseek.files import PathLike
from shotseek.runs.reading import Listing, RunFile, parse_run
from shotseek.runs.run import DEPTH
from shotseek.runs.submission import attribute_problems
from shotseek.runs.topics import are_prefixed, match_topics


def check_run(
    path: PathLike,
    *,
    topics: Iterable[str] | None = None,
    is_known: Callable[[str], bool] | None = None,
    is_video: Callable[[str], bool] | None = None,
) -> list[str]:
    """Return the problems of a run, a sentence each.

    `is_known` tells whether the collection has a shot, and `is_video` a video, which XML may not list.
    """
    try:
        run = parse_run(path)
    except FormatError as error:
        return [str(error)]
    problems: list[str] = []
    if run.attributes is not None:
        problems += attribute_problems(run.attributes)
        if are_prefixed(run.topics):
            first = next(iter(run.topics))
            problems.append(f"An XML run numbers topics as NIST's topic file does: {first[1:]}, not {first}.")
        if untimed := [topic for topic, listing in run.topics.items() if not _is_timed(listing)]:
            problems.append(f"Topics need an elapsedTime in seconds: {name_some(untimed)}.")
    elif is_video and all(is_video(listing.ids[0]) for listing in run.topics.values() if listing.ids):
        is_known = is_video
    if topics is not None:
        problems += _topic_problems(run, dict.fromkeys(topics))
    for topic, listing in run.topics.items():
        problems += (f"Topic {topic} {problem}." for problem in _hit_problems(listing, is_known))
    return problems


def _is_timed(listing: Listing) -> bool:
    return listing.elapsed_seconds is not None and listing.elapsed_seconds >= 0


def _topic_problems(run: RunFile, expected: dict[str, None]) -> Iterator[str]:
    matched = match_topics(expected, run.topics)
    if missing := [topic for topic in expected if topic not in matched]:
        yield f"The run lacks topics: {name_some(missing)}."
    if extra := sorted(run.topics.keys() - matched.values()):
        yield f"The run has topics that were not asked for: {name_some(extra)}."


def _hit_problems(listing: Listing, is_known: Callable[[str], bool] | None) -> Iterator[str]:
    if not listing.ids:
        yield "has no shots"
    if len(listing.ids) > DEPTH:
        yield f"has {len(listing.ids):,} shots; at most {DEPTH:,} are allowed"
    counts = Counter(listing.ids)
    if repeated := [shot for shot, count in counts.items() if count > 1]:
        yield f"repeats {name_some(repeated, 3)}"
    if is_known and (unknown := [shot for shot in counts if not is_known(shot)]):
        yield f"has unknown ids: {name_some(unknown, 3)}"

    by_rank = dict(zip(listing.ranks, listing.ids, strict=True))
    ranks = [str(rank) for rank in range(1, len(listing.ids) + 1)]
    if gap := next((rank for rank in ranks if rank not in by_rank), None):
        yield f"has no rank {gap}; ranks must count from 1 with no gaps"
    elif not repeated:
        scored = zip(ranks, listing.ranking().ids, strict=True)
        if moved := next((rank for rank, shot in scored if by_rank[rank] != shot), None):
            yield f"would be scored in another order from rank {moved} on; scores must fall as ranks rise"
