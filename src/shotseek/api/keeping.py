"""Fill a library, look at what it holds, and take things out."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from shotseek.api.arguments import Paths, absolute, as_folders, list_footage, no_progress, several
from shotseek.api.shortlists import Shortlisting
from shotseek.avs.scope import Scope
from shotseek.config import FURTHER_PASSES, gather
from shotseek.errors import UsageError
from shotseek.files import PathLike
from shotseek.records import Evidence, ImportReport, IndexReport, Progress, Shot, Status, Unit, text_name
from shotseek.store import inventory
from shotseek.store.cache import forget_footage
from shotseek.store.evidence import read_evidence
from shotseek.store.health import Damage, find_damage


class Keeping(Shortlisting):
    def index(
        self,
        paths: Paths = (),
        *,
        manifest: PathLike | None = None,
        reindex: bool = False,
        ray: str | None = None,
        progress: Progress = no_progress,
        preset: str | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> IndexReport:
        """Do what is missing for these files and folders, or without any for those that the library has.

        A file that fails is reported, not raised. `ray` is a cluster's address, `auto` or `local`.
        """
        from shotseek.indexing.cluster import check_address
        from shotseek.indexing.indexer import index_files
        from shotseek.store.writer import open_writer

        named = self._named | gather(preset, config, settings)
        if ray is not None:
            check_address(ray)
        paths = several(paths)
        if not paths and not manifest and self.folder.exists():
            videos = [video for video in self._searcher.snapshot().videos.values() if video.has_file]
            paths = [video.path for video in videos if video.is_online]
            if videos and not paths:
                raise UsageError(
                    f"All the library's files are offline, such as {videos[0].path}. "
                    "Plug in their drive, or name the folder where they are now."
                )
        listing, ids = list_footage(paths, manifest)
        with open_writer(self.folder) as writer:
            files = index_files(
                writer, listing.files, named, manifest=ids, reindex=reindex, progress=progress, ray=ray
            )
        self._follow_changes()
        return IndexReport(tuple(files), listing.passed_over + len(listing.files) - len(files))

    def import_(
        self,
        path: PathLike,
        *,
        name: str | None = None,
        ids: PathLike | None = None,
        progress: Progress = no_progress,
        **settings: Any,
    ) -> ImportReport:
        """Take in vectors (BigFile or `.npy`) that the one of `encoders` made, or a folder of keyframes."""
        from shotseek.indexing.features import open_features
        from shotseek.indexing.importing import import_keyframes, import_vectors
        from shotseek.store.writer import open_writer

        named, origin = self._named | gather(None, None, settings), absolute(path)
        if not origin.exists():
            raise UsageError(f"There is no {origin}.")
        features = open_features(origin, absolute(ids) if ids else None)
        with open_writer(self.folder) as writer:
            snapshot = self._searcher.snapshot()
            if features is None:
                report = import_keyframes(writer, snapshot, origin, named, progress)
            else:
                name = name or origin.name.removesuffix(".npy")
                report = import_vectors(writer, snapshot, origin, features, name, named, progress)
        self._follow_changes()
        return report

    def shots(self, video: PathLike | None = None) -> Iterator[Shot]:
        """The shots of one video, named by its id or path, or of them all."""
        snapshot = self._searcher.snapshot()
        videos = snapshot.videos.values() if video is None else inventory.find_videos(snapshot.videos, video)
        return (shot for found in videos for shot in inventory.shots_of(snapshot, found))

    def evidence(self, video: str, name: str = "speech") -> list[Evidence]:
        """What the `speech`, `captions`, `sounds` or `objects` pass has written of a video, in order."""
        if name not in FURTHER_PASSES:
            raise UsageError(f"Evidence comes from {', '.join(FURTHER_PASSES)}, not from {name!r}.")
        found = inventory.find_videos(self._searcher.snapshot().videos, video)
        return [item for each in found for item in read_evidence(self.folder, each.id, text_name(name))]

    def status(self) -> Status:
        return inventory.status_of(self._searcher.snapshot())

    def check(self, *, repair: bool = False) -> list[Damage]:
        """Read the whole library, and return what is damaged or missing, each with its repair.

        `repair` drops what can be made again, so that the next `index` or `import_` makes it.
        """
        from shotseek.store.writer import open_writer

        found = find_damage(self.folder)
        if repair and (repairable := [damage for damage in found if damage.is_repairable]):
            with open_writer(self.folder, create=False) as writer:
                writer.drop(repairable)
        return found

    def known_ids(self, by: Unit = "shot", within: Paths = ()) -> Callable[[str], bool]:
        """A test of whether the library has a shot, or a video, of some id."""
        scope = Scope(self._searcher.snapshot(), by, as_folders(within))
        return lambda name: scope.row_of(name) is not None

    def remove(self, videos: Paths) -> list[str]:
        """Forget videos, named by id, file or folder, and return their ids. The files are not touched.

        What questions, spans and trainings have made of them is erased from the cache.
        """
        from shotseek.store.writer import open_writer

        with open_writer(self.folder, create=False) as writer:
            names = videos if isinstance(videos, Iterable) and not isinstance(videos, str) else [videos]
            found = inventory.find_videos(writer.contents().videos, *names, strictly=True)
            ids = [video.id for video in found]
            forget_footage(found)
            writer.remove_videos(ids)
        self._follow_changes()
        return ids

    def remove_source(self, name: str) -> None:
        """Forget one encoder's vectors, or the objects, and stop making them.

        Imported videos of which nothing else is known go too.
        """
        from shotseek.indexing.recipe import forget
        from shotseek.store.writer import open_writer

        with open_writer(self.folder, create=False) as writer:
            forget(writer, name)
        self._follow_changes()
