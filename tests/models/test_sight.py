"""DINOv2 against a slow loop, stored embeddings, and the foresight model."""

import math

import cv2
import numpy as np
import polars as pl
import pytest
from support import add, flip_byte, refused, run
from udp_support import HEADS, LAYERS, PATCH, WIDTH, ask, running, write_dino
from udp_support import quick_compiling as quick_compiling

import ranni_models as api
from ranni_datasets import RanniError, add_episodes
from ranni_ingest.journal import Header, Journal
from ranni_ingest.udp.recording import EpisodeRecorder, journal_episode
from ranni_models.embeddings.dinov2 import _resize_positions

PICTURES = np.random.default_rng(0).integers(0, 256, (3, 30, 45, 3), np.uint8)
TUNE = [0, 1, 0, 2]  # What follows picture 0 depends on what came before it.


def slow_dino(tensors, square):
    """Token by token and head by head, with nothing folded."""
    t = {name: tensor.astype(float) for name, tensor in tensors.items()}

    def norm(x, name):
        return (x - x.mean()) / math.sqrt(x.var() + 1e-6) * t[f"{name}.weight"] + t[f"{name}.bias"]

    def dense(x, name):
        return t[f"{name}.weight"].reshape(len(t[f"{name}.bias"]), -1) @ x + t[f"{name}.bias"]

    pixels = ((square / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    corners = range(0, len(square), PATCH)
    patches = [pixels[:, y : y + PATCH, x : x + PATCH].ravel() for y in corners for x in corners]
    tokens = [dense(patch, "embeddings.patch_embeddings.projection") for patch in patches]
    tokens = [
        *([t["embeddings.cls_token"][0, 0], *tokens] + t["embeddings.position_embeddings"][0])
    ]
    tokens[1:1] = t.get("embeddings.register_tokens", [[]])[0]
    for at in (f"encoder.layer.{layer}." for layer in range(LAYERS)):
        queries, keys, values = (
            np.array(
                [dense(norm(x, at + "norm1"), f"{at}attention.attention.{name}") for x in tokens]
            )
            for name in ("query", "key", "value")
        )
        for place, query in enumerate(queries):
            mixed = []
            for head in np.split(np.arange(WIDTH), HEADS):
                odds = np.exp(keys[:, head] @ query[head] / math.sqrt(len(head)))
                mixed.extend(odds @ values[:, head] / odds.sum())
            attended = dense(mixed, at + "attention.output.dense")
            x = tokens[place] + t[at + "layer_scale1.lambda1"] * attended
            wide = dense(norm(x, at + "norm2"), at + "mlp.fc1")
            gelu = [w * (1 + math.erf(w / math.sqrt(2))) / 2 for w in wide]
            tokens[place] = x + t[at + "layer_scale2.lambda1"] * dense(gelu, at + "mlp.fc2")
    return np.mean([norm(x, "layernorm") for x in tokens], axis=0) / 10


@pytest.mark.parametrize("registers", [0, 4])
def test_dino_agrees_with_a_slow_loop(workspace, registers):
    tensors = write_dino(workspace, registers)
    square = cv2.resize(PICTURES[0], (28, 28), interpolation=cv2.INTER_AREA)
    found = api.FrameEncoder(workspace, 28)(PICTURES[0])
    np.testing.assert_allclose(found, slow_dino(tensors, square), atol=2e-6)


@pytest.mark.parametrize(("antialias", "a", "reach"), [(False, -0.75, 1), (True, -0.5, 7 / 3)])
def test_positions_are_resized_with_pytorchs_bicubic_filters(antialias, a, reach):
    taps = np.arange(7) if antialias else np.arange(-2, 9)  # Otherwise the edges repeat.
    x = np.abs(taps + 0.5 - (np.arange(3)[:, None] + 0.5) * 7 / 3) / reach
    near, far = (a + 2) * x**3 - (a + 3) * x**2 + 1, a * (x**3 - 5 * x**2 + 8 * x - 4)
    kernel = np.where(x < 1, near, far * (x < 2))
    mix = kernel / kernel.sum(axis=1, keepdims=True)
    grid = np.random.default_rng(0).normal(size=(7, 7))
    expected = mix @ grid[np.ix_(taps.clip(0, 6), taps.clip(0, 6))] @ mix.T
    found = _resize_positions(grid.reshape(-1, 1), 3, antialias=antialias)
    np.testing.assert_allclose(found.reshape(3, 3), expected, atol=1e-5)


def test_only_so_many_frames_are_cached(workspace, monkeypatch):
    monkeypatch.setattr("ranni_models.embeddings.encoder.CACHED_FRAMES", 2)
    write_dino(workspace)
    encoder = api.FrameEncoder(workspace, 28)
    first, second, again, _ = (encoder(PICTURES[place].copy()) for place in (0, 1, 0, 2))
    assert again is first and encoder(PICTURES[0]) is first
    assert encoder(PICTURES[1]) is not second


def test_bad_encoders_are_named(workspace, hub):
    write_dino(workspace / "dino")
    with pytest.raises(RanniError, match="multiple of 14"):
        api.FrameEncoder("dino", 30)
    with pytest.raises(RanniError, match="the Hub did not give"):
        api.FrameEncoder("nobody/nothing")
    (workspace / "dino/model.safetensors").write_bytes(b"cut short")
    with pytest.raises(RanniError, match="damaged"):
        api.FrameEncoder("dino", 28)(PICTURES[0])


def film(workspace, episodes, steps=40):
    header = Header(
        protocol="udp",
        dataset="tune",
        host="",
        source="udp",
        boss="tune",
        policy="random",
        step_hz=0,
        bindings={"0": "wait"},
    )
    filmed = []
    for number in range(episodes):
        journal = Journal.create(header, workspace)
        recorder = EpisodeRecorder(journal, PICTURES[0].shape)
        for step in range(steps + 1):
            recorder.see(PICTURES[TUNE[step % 4]])
            if step < steps:
                recorder.add(0, True, reward=0)
        summary, rows, *_ = episode = journal_episode(recorder.finish())
        id = f"{number:016x}"  # Ids decide the split, so they must not be left to chance.
        rows = rows.set_column(0, rows.schema.field(0), [[id] * steps])
        filmed.append(episode._replace(summary=summary | {"episode_id": id}, steps=rows))
    write_dino(workspace / "dino")
    return add_episodes("tune", filmed, message="", workspace=workspace)


def test_embeddings_are_stored_once_and_equal_the_live_ones(workspace, monkeypatch):
    monkeypatch.setattr("ranni_models.embeddings.cache.CHUNK_ROWS", 16)
    film(workspace, 1)
    add("tune", 0)  # which has no video
    first = run("models embed --dataset tune --encoder dino --image-size 28 --json")
    assert (first["frames"], first["new_frames"]) == (40, 40)
    assert run("models embed --dataset tune --json") == first | {"new_frames": 0}
    flip_byte(max(workspace.glob(".ranni/embeddings/*/*.npy"), key=lambda x: x.stat().st_size))
    assert run("models embed --dataset tune --out all.parquet --json")["new_frames"] == 16
    live = [*map(api.FrameEncoder("dino", 28), PICTURES[TUNE * 10])]
    np.testing.assert_array_equal(pl.read_parquet("all.parquet")["embedding"].to_numpy(), live)
    add("blind", 0)
    assert "no usable episode with a video" in refused(
        "models embed --dataset blind --encoder dino"
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sight")
    revision = film(folder, 12)
    api.embed_dataset(revision, encoder=folder / "dino", image_size=28)
    small = {"width": 16, "depth": 2, "learning_rate": 1e-2}
    api.train_foresight(revision, folder / "model", config=small)
    return folder, revision


def test_foresight_beats_the_last_frame_where_only_memory_can_tell(trained):
    folder, revision = trained
    report = api.evaluate_foresight(folder / "model", revision)
    assert 0 < report.episodes < 12
    # Without memory, the best guess after picture 0 leaves about an eighth of the baseline's error.
    assert all(x.value < 0.03 * x.baseline for x in report.measures)
    assert all(x.interval is None for x in report.measures)  # The episodes are all alike.


def test_a_prediction_sees_no_later_frame_and_is_the_same_live(trained):
    model = api.Foresight.load(trained[0] / "model")
    embeddings = np.float32(np.random.default_rng(0).normal(size=(70, WIDTH)) / 10)
    carry, live = None, []
    for embedding in embeddings:
        carry, predicted = model.advance(carry, embedding)
        live.append(predicted)
    np.testing.assert_allclose(model.predict(embeddings), live, atol=1e-5)


def test_the_server_answers_clients_at_both_scales(trained, capsys):
    model = api.Foresight.load(trained[0] / "model")
    encoder = api.FrameEncoder(trained[0] / "dino", 28)
    frames = np.random.default_rng(0).integers(256, size=(30, 28, 28, 3), dtype=np.uint8)
    context = np.stack([encoder(frame) for frame in frames]).astype("<f4")
    with running(api.ForesightServer(model, port=0)) as host:
        assert ask(host, b"PING") == b"PONG"
        for bad in (b"ping", context.tobytes()[:-4], (context * np.nan).tobytes(), bytes(65_000)):
            assert ask(host, bad) == b"ERR"
        expected = model.predict(context)[-1]
        assert ask(host, context.tobytes()) == expected.tobytes()
        larger = np.frombuffer(ask(host, (10 * context).tobytes()), "<f4")
        np.testing.assert_allclose(larger, 10 * expected, atol=1e-3)
        for scale in (0, 0.1, 100):
            assert ask(host, (scale * context).tobytes()) == b"ERR"
    assert capsys.readouterr().err.count("times the size") == 1


def test_a_model_refuses_another_encoders_embeddings(trained):
    with pytest.raises(RanniError, match="other embeddings"):
        api.Foresight.load(trained[0] / "model").require_encoder(
            api.FrameEncoder(trained[0] / "dino", 42)
        )
