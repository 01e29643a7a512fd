import tracemalloc

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

import torch

from yieldcast.core.packing import pack, unpack
from yieldcast.core.store import Store
from yieldcast.features.patches import STEP, Cut, Patch, Patches
from yieldcast.models.crop_evidence import UNKNOWN, CropEvidence
from yieldcast.models.networks import shapes, training
from yieldcast.models.networks.dense import DenseLearner, Rows, absolute_error
from yieldcast.models.networks.images import PATCH, CropNetwork, HybridLearner
from yieldcast.models.networks.mil import AttentionMIL
from yieldcast.models.networks.streaming import Stream
from yieldcast.models.networks.training import Checkpoint, Schedule

QUICK = Schedule(epochs=12, batch=16, rate=0.005)


@pytest.fixture
def shelf(tmp_path):
    with Store(tmp_path) as store:
        yield store.cache("networks")


def patches_of(shelf, levels, whole=False, pixels=8):
    """Four weeks, two of them clear, as bright as each of `levels`."""
    rng, cut = np.random.default_rng(0), Cut(pixels, whole, signals=("B04", "B08"), weeks=range(4))
    for number, level in enumerate(levels):
        frames = (level + rng.normal(0, 0.3, (2, pixels, pixels, 2))) / STEP
        shelf.put(
            str(number), Patch(frames.clip(-127, 127).astype(np.int8), np.array([-1, 0, 0, 1]))
        )
    shelf.save()
    return Patches(shelf, [str(number) for number in range(len(levels))], cut)


def stored(model, fresh):
    return fresh.restore(unpack(pack(model.state())))


def test_the_dense_network_learns_with_gaps_and_reloads():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 3)), columns=["a", "b", "noise"])
    y = 400 + 50 * X["a"] - 30 * X["b"]
    X.loc[::7, "noise"] = np.nan
    model, twin = (DenseLearner(epochs=15).fit(X[:400], y[:400]) for _ in range(2))
    predicted = model.predict(X[400:])
    assert np.abs(predicted - y[400:]).mean() < 0.2 * y.std()
    assert (twin.predict(X[400:]) == predicted).all()
    assert (stored(model, DenseLearner()).predict(X[400:]) == predicted).all()
    shares = model.contributions(X[400:410])
    assert shares.sum(axis=1).to_numpy() == pytest.approx(predicted[:10], abs=0.01)
    assert shares[list(X)].abs().mean().idxmin() == "noise"


def test_the_hybrid_joins_images_weather_and_static_features(shelf):
    level, rain, soil = np.random.default_rng(0).uniform(-1, 1, (3, 200))
    X = pd.DataFrame(
        {PATCH: range(200), "soil": soil} | {f"rain@{w}": rain * (w == 2) for w in range(4)}
    )
    y, patches = 5 + level + rain + soil, patches_of(shelf, level, whole=True)
    model = HybridLearner(patches, schedule=QUICK).fit(X[:160], y[:160])
    predicted = model.predict(X[160:])
    assert np.abs(predicted - y[160:]).mean() < 0.25  # Missing any one of the three costs 0.5.
    assert (
        stored(model, HybridLearner(patches, schedule=QUICK)).predict(X[160:]) == predicted
    ).all()


@pytest.mark.parametrize("whole", [True, False], ids=["farm", "field"])
def test_the_crop_networks_tell_crops_apart(shelf, whole):
    crops = np.arange(150) % 3
    X, names = pd.DataFrame({PATCH: range(150)}), np.array(["oats", "rye", "peas"])[crops]
    patches = patches_of(shelf, crops - 1.0, whole)
    model = CropNetwork(patches, schedule=QUICK).fit(X[:120], names[:120])
    assert (model.predict(X[120:]) == names[120:]).mean() > 0.95
    reloaded = stored(model, CropNetwork(patches, schedule=QUICK))
    assert (reloaded.predict_proba(X[120:]) == model.predict_proba(X[120:])).all()


def test_attention_names_the_field_in_the_binary_form():
    rng = np.random.default_rng(0)
    rye, bags = rng.random(700) < 0.1, np.arange(700) // 7
    signals = (rng.normal(size=(700, 3, 2)) + 3 * rye[:, None, None]).astype(np.float32)
    has_rye = rye.reshape(100, 7).any(axis=1)
    declared = np.where(np.column_stack([np.ones(100), has_rye]), np.nan, 0)
    evidence = CropEvidence(np.full(700, UNKNOWN), bags, np.ones(700), declared).take(slice(490))
    model = stored(
        AttentionMIL(guided=False, epochs=40).fit(signals[:490], evidence, bags[:490]),
        AttentionMIL(),
    )
    assert (model.presence(signals[490:], bags[490:])[::7, 1] == has_rye[70:]).mean() > 0.9
    named = model.attention(signals[490:], bags[490:])[:, 1].reshape(30, 7).argmax(axis=1)
    assert rye[490:].reshape(30, 7)[np.arange(30), named][has_rye[70:]].all()


def test_a_killed_training_resumes_to_the_same_weights(shelf, monkeypatch):
    levels = np.linspace(-1, 1, 40)
    X, patches = pd.DataFrame({PATCH: range(40)}), patches_of(shelf, levels)
    run_epoch, epochs = training.run_epoch, []

    def fit(checkpoint):
        model = CropNetwork(patches, schedule=Schedule(epochs=5, batch=16))
        model.checkpoint = checkpoint
        return model.fit(X, levels > 0)

    def dying(*arguments):
        epochs.append(arguments[-1])
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    unbroken = fit(None)
    monkeypatch.setattr(training, "run_epoch", dying)
    monkeypatch.setattr(training, "SAVE_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt):
        fit(Checkpoint(shelf, "key"))
    for _ in range(2):
        resumed = fit(Checkpoint(shelf, "key"))
        assert pack(resumed.state()) == pack(unbroken.state())
        assert resumed.losses_.equals(unbroken.losses_)
    assert epochs == [0, 1, 2, 2, 3, 4]


def test_training_stops_on_whole_groups_and_keeps_its_best_epoch():
    groups, rng = np.arange(100) // 10, np.random.default_rng(0)
    split = training.inner_split(groups, 0)
    assert len(split.test) == 20 and not set(groups[split.train]) & set(groups[split.test])
    noise = rng.standard_normal((100, 31), np.float32)
    rows, network = Rows((noise[:, 1:],), (noise[:, 0], np.ones(100, "f4"))), shapes.Dense(30)
    losses = training.train(network, rows, absolute_error, split, Schedule(patience=4))["stopping"]
    assert len(losses) == losses.idxmin() + 5
    assert training.mean_loss(network, rows, absolute_error, split.test, 32) == losses.min()


def test_training_leaves_pytorchs_own_chance_alone():
    before = torch.get_rng_state()
    DenseLearner(epochs=1).fit(pd.DataFrame({"a": range(10)}), range(10))
    assert torch.equal(torch.get_rng_state(), before)


def test_skipping_cloudy_weeks_equals_repeating_the_last_view(shelf):
    frames, shown = Stream(patches_of(shelf, [0, 1]), np.arange(2)).batch(np.arange(2), None).inputs
    branch, frames = shapes.farm_branch(2, 8), frames.float()
    every_week = branch.layers(frames[shown[:, 1:]].flatten(0, 1).permute(0, 3, 1, 2))
    assert shown.tolist() == [[-1, 0, 0, 1], [-1, 2, 2, 3]]
    assert torch.allclose(branch(frames, shown)[:, 1:].flatten(0, 1), every_week, atol=1e-6)
    assert not branch(frames, shown)[:, 0].any()


def test_augmentation_moves_all_weeks_and_bands_alike(shelf):
    frames = np.zeros((2, 16, 16, 2), np.int8)
    frames[:, 3, 6] = 10
    shelf.put("spot", Patch(frames, np.arange(2)))
    stream = Stream(
        Patches(shelf, ["spot"], Cut(signals=("B04", "B08"), weeks=range(2))), np.zeros(99, int)
    )
    seen = stream.batch(np.arange(99), np.random.default_rng(0)).inputs[0].float().numpy() / STEP
    spots = (seen == 10).reshape(99, 2, 256, 2)
    assert (spots == spots[:, :1, :, :1]).all(axis=(1, 2, 3)).mean() > 0.95
    assert len(set(spots[:, 0, :, 0].argmax(axis=1))) > 50
    assert (np.abs(seen) == 64).mean() == pytest.approx(0.005, rel=0.1)


def test_an_epoch_holds_a_few_batches_and_not_the_data(shelf):
    patches, rows = patches_of(shelf, np.zeros(400), pixels=48), np.arange(400)
    stream, network = Stream(patches, rows), shapes.farm_crop(2, 48, 2)
    tracemalloc.start()
    training.outputs(network, stream, rows, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * patches[0].frames.nbytes / 5
