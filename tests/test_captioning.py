import csv
import json
import math
import tarfile
from pathlib import Path

import numpy as np
import pytest
import sacrebleu

import seqkit
from helpers import command
from seqkit.corpus.splits import Splits
from seqkit.loading import open_recipe

Image = pytest.importorskip("PIL.Image")

from seqkit_captioning.cider import cider  # noqa: E402

COLOURS = "red green blue white".split()
SMALL = {
    "task": "captioning",
    "precision": "float32",
    "features": None,
    "image_size": 16,
    "tokenizer.type": "words",
    "model": {"embedding_size": 16, "hidden_size": 32, "dropout": 0.0},
    "optimizer.lr": 0.02,
    "validation.every_steps": 1000,
    "trainer": {"max_steps": 120, "precision": "32-true", "accelerator": "cpu"},
}


def halves(top, bottom, number=0):
    image = Image.new("RGB", (40 + number, 30), bottom)
    image.paste(top, (0, 0, image.width, 15))
    return image


def write_table(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([("image", "caption"), *rows])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "images").mkdir()
    rows = []
    for number in range(96):
        top, bottom = COLOURS[number % 4], COLOURS[number // 4 % 4]
        halves(top, bottom, number).save(folder / "images" / f"{number}.png")
        rows += [
            (f"{number}.png", f"It is {top} over {bottom} here."),
            (f"{number}.png", f"It is {top} over {bottom}, I see."),
        ]
    write_table(folder / "train.csv", rows[32:])
    write_table(folder / "test.csv", rows[:31])  # its last image has one reference
    return folder


@pytest.fixture(scope="module")
def run(folder, tmp_path_factory):
    data = {"dir": folder, "train": "train.csv", "test": "test.csv"}
    return seqkit.fit(SMALL, {"data": data, "out": tmp_path_factory.mktemp("captioner") / "run"})


def test_it_learns_and_each_image_is_scored_once_against_all_its_references(run):
    rows = [json.loads(line) for line in (run.folder / "predictions.jsonl").read_text().splitlines()]
    references = [[row["caption"][0] for row in rows], [(row["caption"] + [None])[1] for row in rows]]
    assert len(rows) == 16
    assert (
        run.metrics["test/bleu"]
        == sacrebleu.corpus_bleu([row["prediction"]["text"] for row in rows], references).score
        > 90
    )


def test_pitfalls_22_and_23_any_mode_and_rotation_is_the_same_picture(run):
    picture, exif = halves("red", "white"), Image.Exif()
    picture.save("plain.png")
    picture.convert("CMYK").save("cmyk.jpg")
    picture.convert("P").save("palette.gif")
    clear = picture.convert("RGBA")
    clear.paste((0, 0, 0, 0), (0, 15, 40, 30))
    clear.save("clear.png")
    exif[0x0112] = 3
    picture.rotate(180).save("turned.jpg", exif=exif)
    picture.save("damaged.jpg", exif=b"Exif\0\0II*\0\xff\xff\xff\x7fnonsense")
    halves("white", "white").convert("L").save("grey.png")
    *same, grey = run.load().predict("plain.png cmyk.jpg palette.gif clear.png turned.jpg damaged.jpg grey.png".split())
    assert all("red over white" in text for text in same) and "white over white" in grey


def test_predict_takes_files_and_folders_and_keeps_rows_aligned(run):
    Path("album/b").mkdir(parents=True)
    for name, top in (
        ("photo.jpg", "red"),
        ("album/2.PNG", "green"),
        ("album/10.png", "blue"),
        ("album/b/1.png", "white"),
    ):
        halves(top, "red").save(name)
    for name in ("3.jpg", "notes.txt", "._2.png"):
        Path("album", name).write_text("no picture")
    status, output, said = command("predict", run.folder, "photo.jpg", "album/")
    assert [line.split()[2:3] for line in output.splitlines()] == [["red"], ["green"], [], ["blue"], ["white"]]
    assert status == 2 and "album/3.jpg" in said and "Traceback" not in said


def test_a_tar_and_coco_json_score_as_a_folder_and_a_table_do(run, folder):
    with tarfile.open("all.tar", "w") as tar:
        tar.add(folder / "images", "some/folder")
    rows = list(csv.DictReader((folder / "test.csv").open()))
    coco = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in range(16)],
        "annotations": [{"image_id": int(row["image"][:-4]), "caption": row["caption"]} for row in rows],
        "info": "x" * 2_000_000,
    }
    Path("coco.json").write_text(json.dumps(coco))
    expected = {name: value for name, value in run.metrics.items() if name.startswith("test/")}
    assert seqkit.test(run.folder, {"data.test": "coco.json"}) == expected
    assert seqkit.test(run.folder, {"data.test": folder / "test.csv", "data.media": "all.tar"}) == expected


@pytest.mark.parametrize(("content", "message"), [('{"images": [{}]}', "COCO's layout"), ('{"images": [', "not JSON")])
def test_bad_coco_json_is_refused(run, content, message):
    Path("a.json").write_text(content)
    with pytest.raises(seqkit.UserError, match=message):
        seqkit.test(run.folder, {"data.test": "a.json"})


def test_no_picture_is_in_two_splits_even_under_another_name(folder, capsys):
    Path("copy.png").write_bytes((folder / "images/20.png").read_bytes())
    write_table("test.csv", [("copy.png", "A copy."), (folder / "images/21.png", "The same.")])
    splits = Splits(open_recipe(SMALL, {"data.train": folder / "train.csv", "data.test": "test.csv"}))
    train, valid = ({record["image"] for record in splits.read(split)} for split in ("train", "valid"))
    assert (len(train), len(valid)) == (75, 3) and not train & valid and not (train | valid) & {"20.png", "21.png"}
    assert "left out 2 images that test has too" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["ResNet", "ViT"])
def test_a_frozen_model_gives_the_grid_and_travels_with_the_model(folder, kind):
    transformers = pytest.importorskip("transformers")
    if kind == "ResNet":
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1])
    else:
        config = transformers.ViTConfig(
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=1,
            intermediate_size=16,
            image_size=16,
            patch_size=4,
        )
    transformers.AutoModel.from_config(config).save_pretrained("net")
    transformers.ConvNextImageProcessor(size={"shortest_edge": 16}).save_pretrained("net")
    data = {"dir": folder, "train": "train.csv", "test": "test.csv"}
    run = seqkit.fit(SMALL, {"data": data, "features": {"model": "net", "grid": 2}, "trainer.max_steps": 250})
    Path("net").rename("gone")
    assert run.metrics["test/bleu"] > 80
    assert (
        run.load().predict([folder / "images/0.png"]) == (run.folder / "predictions.txt").read_text().splitlines()[:1]
    )


def test_cider_of_cases_worked_by_hand():
    references = [["a b c d"], ["e f g h"]]
    assert cider(["A b, c d.", "e f g h"], references) == pytest.approx(10)
    # Half of the words and a third of the pairs, two words too short.
    expected = 10 * (2 / math.sqrt(2 * 4) + 1 / math.sqrt(3)) / 4 * np.exp(-4 / 72) / 2
    assert cider(["a b", "x"], references) == pytest.approx(expected)
    assert cider(["a", "a"], [["a b"], ["a c"]]) == 0  # a word that every image has says nothing


def test_unreadable_images_are_never_split_off_for_validation(folder, capsys):
    for number in range(12):
        Path(f"{number}.png").write_text(f"no picture {number}")
    write_table("a.csv", [(path, "A picture.") for path in (*Path().glob("*.png"), *(folder / "images").iterdir())])
    assert "train: 53 examples; valid: 43" in seqkit.check(SMALL, {"data.train": "a.csv", "validation.share": 0.4})
    assert "dropped 12 examples" in capsys.readouterr().err
