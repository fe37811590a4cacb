"""Training one of our networks for each fold."""

from MultiModalSegLib.models.spec import FORMAT_VERSION, ModelSpec
from MultiModalSegLib.models.weights import UnsavedModel, member_names
from MultiModalSegLib.reporting import Reporter
from MultiModalSegLib.training.datasets import cached_examples
from MultiModalSegLib.training.landmarks import with_landmarks
from MultiModalSegLib.training.loop import Fold, Trainer
from MultiModalSegLib.training.provenance import Seen, with_provenance
from MultiModalSegLib.training.run import PREPARING, Run
from MultiModalSegLib.training.run_folder import start_or_resume


def train_ensemble(run: Run, reporter: Reporter) -> UnsavedModel:
    recipe = with_landmarks(run.recipe, run.training_cases, reporter.part(0, PREPARING / 2))
    start_or_resume(run.folder, recipe, run.folds)
    examples = cached_examples(
        run.cases, recipe, run.folder / "cache", reporter.part(PREPARING / 2, PREPARING)
    )
    pairs = list(zip(run.cases, examples, strict=True))
    states, steps, seen = [], 0, []
    for number, patients in enumerate(run.folds):
        training = [e for item, e in pairs if e.is_negative or item.patient in patients.training]
        tuning = [e for item, e in pairs if not e.is_negative and item.patient in patients.tuning]
        fold = Fold(number, training, tuning, run.fold_folder(number), run.seconds_per_fold)
        trainer = Trainer(recipe, fold, run.device)
        states.append(trainer.run(run.fold_reporter(number, reporter)))
        steps += trainer.standing.step
        seen += [Seen(e.fingerprints, e.inputs, e.is_negative) for e in training + tuning]
    dropping = recipe.augmentations.get("drop_inputs", {"probability": 0})
    spec = ModelSpec(
        FORMAT_VERSION,
        recipe.task,
        recipe.network,
        member_names(len(states)),
        recipe.preprocessing,
        recipe.outputs,
        inputs_optional=dropping.get("probability", 1) > 0,
    )
    return UnsavedModel(with_provenance(spec, recipe, seen, steps), states)
