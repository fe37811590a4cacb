"""Add models to the user's catalogue, and remove them."""

import shutil
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.models.catalogue import BUNDLED, model_folders, user_models_folder
from MultiModalSegLib.models.folder import SPEC_FILE, Model, open_model, with_checksums, write_description
from MultiModalSegLib.models.importers.layouts import (
    AUTO3DSEG_FILES,
    BUNDLE_FILES,
    auto3dseg_folder,
    bundle_folder,
    nnunet_folders,
)
from MultiModalSegLib.models.public import PublicModel, public_model, public_models, published_as
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, require_plain_name, whole_or_nothing
from MultiModalSegLib.training.runs.status import run_folder_of
from MultiModalSegLib.workflows.downloads import (
    download_folder,
    download_terms,
    downloaded,
    find_public,
    require_published,
)

NOT_AGREED = "not-agreed"  # the code of the error that gives a download's terms


def add_model(
    source: PathLike,
    name: str | None = None,
    *,
    agree: bool = False,
    url: str | None = None,
    file: PathLike | None = None,
    reporter: Reporter = SILENT,
) -> Model:
    """Put a model in the catalogue, once its weights are seen to load.

    Args:
        source: A public model's name, or a path: a model folder of ours, a trained nnU-Net's folder, a MONAI
            bundle, or a public model's archive. A model folder at hand comes before a name.
        name: Its name in the catalogue; by default the public model's or the folder's.
        agree: Accept the public model's terms. Without this, an error gives them and nothing is fetched.
        url: A mirror to download the public model from.
        file: The public model's archive, or the folder that it was unpacked into, in place of a download.

    Example:
        >>> add_model("brats-men", file="Downloads/meningioma.zip")
    """
    require(not (url and file), "A model comes from an address or from a file.", "Give one of them.")
    path = Path(file or source).expanduser()
    is_named = bool(file or url or (public_model(str(source)) and not _is_model(path)))
    public = find_public(str(source), url) if is_named else published_as(path)
    is_remote = is_named and not file
    require(
        is_remote or path.is_dir() or (path.is_file() and path.suffix.lower() == ".zip"),
        f"{path} is not a folder or a ZIP archive.",
        f"Give a model's folder or archive, or one of: {', '.join(public_models())}.",
    )
    own_name = path.stem if path.is_file() else path.resolve().name
    target = _new_folder(name or (public.name if public else own_name))
    if not (public and is_remote):
        _add(path, public, target, reporter)
        return open_model(target)
    if not agree:
        terms = download_terms(public.name, url)
        raise InputError(f"{terms}\n", "Nothing is fetched until you agree.", code=NOT_AGREED, option="agree")
    reporter.notice(Note(f"Downloading {public.url}. Licence: {public.licence}."))
    with downloaded(public, reporter.part(0, 0.95)) as archive:
        try:
            _add(archive, public, target, reporter)
        except InputError as error:  # the archive is about to be deleted, so its path would help nobody
            notes = (
                replace(note, cause=note.cause.replace(str(archive), public.url)) for note in error.notes
            )
            raise InputError.of(notes) from error
    return open_model(target)


def _is_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (SPEC_FILE, BUNDLE_FILES[0], AUTO3DSEG_FILES[0]))


def _new_folder(name: str) -> Path:
    require_plain_name(name, "a model")
    require(
        name.casefold() not in {other.casefold() for other in model_folders()},
        f"There is a model {name} already.",
        "Remove it, or give another name.",
        option="name",
        example="NAME",
    )
    return user_models_folder() / name


def _add(source: Path, public: PublicModel | None, target: Path, reporter: Reporter) -> None:
    reporter.progress("Checking the model", 0.95)
    if public and source.is_file():
        require_published(source, public)
    with whole_or_nothing(target) as draft:
        if public:
            _convert_public(source, public, draft)
        else:
            _convert(source, draft, reporter)
        reporter.stop_if_requested()


def _convert_public(source: Path, public: PublicModel, draft: Path) -> None:
    from MultiModalSegLib.models.importers.auto3dseg import import_auto3dseg
    from MultiModalSegLib.models.importers.monai_bundle import import_bundle

    is_bundle = public.format == "monai-bundle"
    folder = bundle_folder(source) if is_bundle else auto3dseg_folder(source)
    if folder is None:
        wanted = (BUNDLE_FILES if is_bundle else AUTO3DSEG_FILES)[0]
        raise InputError(f"{source} is not the model {public.name}: it has no {wanted}.", "Fetch it again.")
    (import_bundle if is_bundle else import_auto3dseg)(folder, public).save(draft)


def _convert(source: Path, draft: Path, reporter: Reporter) -> None:
    from MultiModalSegLib.models.importers.monai_bundle import import_bundle
    from MultiModalSegLib.models.importers.nnunet import import_nnunet
    from MultiModalSegLib.models.weights import load_member

    if (source / SPEC_FILE).is_file():
        model = open_model(source)
        draft.mkdir()
        for weights in model.weights_files:
            load_member(model.spec, weights)
            shutil.copyfile(weights, draft / weights.name)
        write_description(draft, with_checksums(model.spec, draft))
    elif bundle := bundle_folder(source):
        import_bundle(bundle).save(draft)
    elif trained := nnunet_folders(source):
        names = ", ".join(path.name for path in trained)
        require(len(trained) == 1, f"{source} holds several nnU-Net models.", f"Give one of them: {names}.")
        import_nnunet(trained[0], reporter).save(draft)
    elif auto3dseg_folder(source):
        known = [public.name for public in public_models().values() if public.format == "auto3dseg"]
        raise InputError(
            f"{source} is an Auto3DSeg model, whose files do not say which scans it takes.",
            f"If it is one of {', '.join(known)}, add that name, with this as its file.",
            option="file",
            example=source.name,
        )
    elif source.is_file():
        raise InputError(
            f"{source} holds no public model or MONAI bundle.", "Unpack it, and give its folder."
        )
    else:
        raise InputError(
            f"{source} is not a model folder: it has no {SPEC_FILE}, no plans.json (nnU-Net) and no "
            f"{BUNDLE_FILES[0]} (MONAI).",
            "Check the path.",
        )


def remove_model(name: str) -> Path:
    """Delete the catalogue's copy of a model, and any run folder beside it; returns where it was.

    For a public model that was not added, this deletes its unfinished download.
    """
    folder = {other.casefold(): path for other, path in model_folders().items()}.get(name.casefold())
    if not folder and (public := public_model(name)) and download_folder(public.name).is_dir():
        shutil.rmtree(download_folder(public.name))
        return download_folder(public.name)
    require(folder, f"There is no model {name}.", f"Use one of: {', '.join(model_folders())}.")
    assert folder
    require(folder.parent != BUNDLED, f"{name} is bundled, so it cannot be removed.")
    if folder.is_symlink():
        folder.unlink()
    else:
        (folder / SPEC_FILE).unlink()  # first, so that no half-deleted model is ever listed
        shutil.rmtree(folder)
    if run_folder_of(folder).is_dir():  # of a model that the panel trained here; it holds patients' voxels
        shutil.rmtree(run_folder_of(folder))
    return folder
