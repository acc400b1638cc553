"""Nothing that fewer than five people share leaves a run, and no output replaces an input."""

import base64
import io
import json
import re
import shutil
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image

import tuner
from reports.comparison import compare
from studies.data.read_options import ReadOptions
from studies.errors import InputError
from studies.sources.load import Source, load

TINY = ["--trials", 1, "--iterations", 3, "--final-iterations", 5]


def word(random):
    return "".join(random.choice(list("bcdfghjklmnpqrstvwxz"), 11))


def planted_table(seed):
    """Random columns, and the texts and the numbers in them that one to four people have."""
    random = np.random.default_rng(seed)
    count, visits = random.integers(50, 90), (1, 6, 3)[seed % 3]
    texts, numbers = [], []

    def secrets(size, found, make):
        found += (made := [make() for _ in range(size)])
        return made

    def amount():
        return round(random.uniform(1e5, 1e7), 4)

    def mixed(common, rare):
        """Each rare value is that of up to four people."""
        rare = np.repeat(rare, random.integers(1, 5, len(rare))).tolist()[: count // 2]
        return random.permutation(np.array([*rare, *np.resize(common, count - len(rare))], object))

    columns = {
        word(random): secrets(
            count, texts, lambda: f"{word(random).title()} {word(random).title()}"
        ),
        "card": secrets(count, texts, lambda: str(random.integers(4 * 10**14, 5 * 10**14))),
        "salary": secrets(count, numbers, amount),
        "bonus": mixed([0.0], secrets(1, numbers, amount)).astype(float),
        "rating": mixed([1.0, 2.0, np.nan], secrets(9, numbers, amount)).astype(float),
        "diagnosis": mixed(["flu", "cold"], secrets(1, texts, lambda: word(random))),
        "job": mixed(["cook", "clerk", "nurse"], secrets(12, texts, lambda: word(random))),
        "note": mixed([None], secrets(2, texts, lambda: f"she told us of {word(random)} today")),
        "seen": secrets(count, texts, lambda: str(np.datetime64(int(1e9 + 50 * amount()), "s"))),
    }
    table = pd.DataFrame(columns).iloc[np.arange(count).repeat(visits)]
    table["reading"] = secrets(len(table), numbers, amount)
    table["plan"] = random.choice(["basic", "pro"], len(table))
    return table[random.permutation(table.columns)], texts, numbers


def everything_in(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        yield path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                yield from map(packed.read, packed.namelist())
        if path.suffix == ".parquet":
            yield pd.read_parquet(path).to_csv().encode()


def leaks(folder, printed, texts, numbers):
    content = b"\n".join([*everything_in(folder), printed.encode()])
    content = re.sub(rb"(?s)<script>.{1000000,}?</script>", b"", content)  # Plotly itself.
    ticks = [np.datetime64(one, "us").astype(float) for one in texts if one[:2] == "20"]
    spelt = {one: [one.encode(), one.replace("T", " ").encode()] for one in texts}
    for one in numbers + ticks:
        spelt[one] = [struct.pack("<d", one), f"{one:.3f}"[:-1].encode(), b"%d" % round(one * 1e4)]
    return [one for one, ways in spelt.items() if any(way in content for way in ways)]


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, []), (1, ["--label", "diagnosis"]), (2, ["--recipe", "data"]), (0, ["--min-people", 1])],
)
def test_planted_values_are_in_no_byte_of_a_run_or_its_outputs(command, tmp_path, seed, options):
    table, texts, numbers = planted_table(seed)
    table.to_csv(data := tmp_path / "people.csv", index=False)
    (out := tmp_path / "out").mkdir()
    steps = [
        ["tune", data, "--out", out / "run", *TINY, *options],
        ["init", data, "-o", out / "study.toml"],
        ["compare", data, data, "--permutations", 19, "--json"],
        ["status", out / "run", "--json"],
        ["export", out / "run"],
        *(["sample", out / "run", "-n", 3_000, "-o", out / f"s.{to}"] for to in ("csv", "parquet")),
    ]
    results = [command(*words) for words in steps]
    assert [result.status for result in results] == [0] * len(steps)
    found = leaks(out, "".join(result.out + result.err for result in results), texts, numbers)
    assert len(found) > 100 if "--min-people" in options else found == []


@pytest.mark.parametrize("seed", range(3, 15))
def test_planted_values_are_in_no_form_or_coding(tmp_path, seed):
    """The same over more tables, for all that a model takes from its data before it trains."""
    table, texts, numbers = planted_table(seed)
    dataset = load(Source(data=table), ReadOptions())
    tensors = {name: one.numpy() for name, one in dataset.coding.state_dict().items()}
    safetensors.numpy.save_file(tensors | {"pooled": dataset.pooled}, tmp_path / "coding")
    words = dataset.schema.to_json() + json.dumps(dataset.coding.layout()) + str(dataset.notes)
    assert leaks(tmp_path, words, texts, numbers) == []


def column_of(values, **options):
    frame = pd.DataFrame({"x": values, "y": np.random.default_rng(0).normal(size=len(values))})
    dataset = load(Source(data=frame), ReadOptions(**options))
    column = dataset.schema.columns[0]
    cells = np.concatenate([dataset.train, dataset.validation, dataset.test])[:, 0].astype(int)
    return column, dict(zip(column.categories, np.bincount(cells).tolist(), strict=True))


@pytest.mark.parametrize(
    ("values", "counts", "words"),
    [
        (["a"] * 30 + ["b"] * 5 + [*"cdefg"], {"a": 30, "b": 5, "(other)": 5}, "count as (other)"),
        (["a"] * 30 + ["b"] * 6 + [*"cccd"], {"a": 34, "b": 6}, "2 rare values count as a"),
        ([None] * 30 + ["b"] * 9 + ["c"], {"b": 9, None: 31}, "1 rare value counts as missing"),
        (pd.Categorical([7] * 30 + [*range(8, 18)]), {7: 30, 0: 10}, "count as 0"),
        (["a"] * 30 + ["pro"] * 8 + ["PRO", "pro."], {"a": 30, "pro": 10}, "2 values"),
        ([True] * 38 + [False] * 2, {True: 40}, "constant, True"),
        (
            pd.Categorical(
                ["low"] * 30 + ["mid"] * 9 + ["top"], ["nil", "low", "mid", "top"], True
            ),
            {"nil": 0, "low": 30, "mid": 10},
            "counts as the nearest level",
        ),
    ],
)
def test_rare_categories_are_pooled_and_the_list_says_into_what(values, counts, words):
    column, found = column_of(values)
    assert (found, words in column.about) == (counts, True)
    assert len(column_of(values, min_people=1)[0].categories) > len(counts)


@pytest.fixture(scope="module")
def visits():
    random, who = np.random.default_rng(0), np.arange(60).repeat(6)
    return pd.DataFrame(
        {
            "visit_id": np.arange(360),
            "patient_id": 500 + who,
            "nurse": [f"n{index}" for index in random.integers(0, 15, 360)],
            "height": random.normal(170, 9, 60)[who],
            "finding": np.where(who < 4, "leprosy", np.where(who % 2, "flu", "cold")),
            "pulse": random.normal(70, 9, 360),
        }
    )


def heights(dataset):
    index = [column.name for column in dataset.schema.columns].index("height")
    return [{*split[:, index]} for split in (dataset.train, dataset.validation, dataset.test)]


@pytest.mark.parametrize("options", [{}, {"columns": {"patient_id": "ignore"}}, {"group": "Ward"}])
def test_a_persons_rows_stay_in_one_split_and_count_once(visits, options):
    table = visits.rename(columns={"patient_id": "ward"}) if "group" in options else visits
    dataset = load(Source(data=table), ReadOptions(**options))
    assert [*map(len, heights(dataset))] == [48, 6, 6]
    assert len(set.union(*heights(dataset))) == 60
    assert "leprosy" not in dataset.schema.to_json()
    assert "Order within a person is not modelled" in dataset.notes[0]


@pytest.mark.parametrize("serial", [True, False])
def test_people_are_found_by_what_stays_the_same_over_their_rows(visits, serial):
    salary = np.random.default_rng(1).integers(20_000, 90_000, 60).repeat(6)
    table = visits[["height", "finding", "pulse"]].assign(k=visits.patient_id if serial else salary)
    dataset = load(Source(data=table), ReadOptions())
    assert [*map(len, heights(dataset))] == [48, 6, 6]
    assert [one.kind for one in dataset.schema.columns][::3] == ["number", "integer"]
    taxed = table.assign(k=1.2 * table.height)
    assert "same" not in load(Source(data=taxed), ReadOptions()).notes[0]


def test_without_a_group_rows_count(visits):
    dataset = load(Source(data=visits), ReadOptions(group="none"))
    assert heights(dataset)[0] & heights(dataset)[2]
    assert "leprosy" in dataset.schema.to_json()


def test_own_held_out_rows_of_a_training_person_are_left_out(visits):
    dataset = load(Source(data=visits[:297], test=visits[297:]), ReadOptions())
    assert len(dataset.test) == 60
    with pytest.raises(InputError, match="of other people, or --group none"):
        load(Source(data=visits[::2], test=visits[1::2]), ReadOptions())


def test_a_handful_of_people_is_refused_where_samples_would_be_them(visits):
    with pytest.raises(InputError, match=r"10 people are needed, but patient_id .* has 8"):
        load(Source(data=visits[:48]), ReadOptions())
    dataset = load(Source(data=visits[:48][["patient_id", "pulse"]]), ReadOptions())
    assert "each row counts as a person" in dataset.notes[0]


def test_a_file_saved_five_times_over_has_no_more_people(visits):
    once = visits[::6][["height", "pulse", "finding"]]
    dataset = load(Source(data=pd.concat([once] * 5)), ReadOptions())
    assert "leprosy" not in dataset.schema.to_json()
    assert not np.isin(dataset.pooled[:, 0], once.height).any()


def test_compare_lists_no_identifier_and_no_ones_own_value(customers):
    rows = compare(customers[:200], customers[200:], permutations=19)["most_in_a"]
    assert all({"email", "note", "customer_id"}.isdisjoint(row["values"]) for row in rows)
    assert all(row["values"]["income"][:1] in ("~", "") for row in rows)
    exact = compare(customers[:200], customers[200:], ReadOptions(min_people=1), 19)["most_in_a"]
    assert {row["values"]["income"] for row in exact} <= {"", *map(str, customers.income)}


def sheets_of(page):
    codes = re.findall(r"data:image/png;base64,([\w+/=]+)", page.read_text("utf-8"))
    return [Image.open(io.BytesIO(base64.b64decode(code))).convert("L").tobytes() for code in codes]


def shows(page, images):
    lines = [image[2].repeat(8).tobytes() for image in images]
    return any(line in sheet for sheet in sheets_of(page) for line in lines)


def test_array_in_the_shape_of_images_is_shown_only_when_asked(command, tmp_path):
    rows = np.random.default_rng(0).integers(0, 255, (200, 6, 6), "uint8")
    np.save(data := tmp_path / "readings.npy", rows / 255)
    run = tmp_path / "run"
    assert "--real-images shows" in command("train", data, "--out", run, "--iterations", 2).err
    assert not shows(run / "report.html", rows)
    assert not (run / "examples.npz").exists()
    highest = safetensors.numpy.load_file(run / "model.safetensors")["decoder.high"]
    assert (highest < (rows / 255).max(0).ravel() - 1e-4).all()
    assert command("train", data, "--out", run, "--real-images").status == 0
    assert shows(run / "report.html", rows)


def test_real_images_are_announced_and_can_be_left_out(command, finished_run, tmp_path, snapshot):
    run = shutil.copytree(finished_run, tmp_path / "run")
    real = json.loads((run / "inspection.json").read_text())["pictures"]["real"]
    assert "holds real training images" in (run / "report.html").read_text("utf-8")
    assert command("report", run, "--no-real-images", "-o", tmp_path / "page.html").status == 0
    assert len(sheets_of(run / "report.html")) - len(sheets_of(tmp_path / "page.html")) == 4
    assert real not in (tmp_path / "page.html").read_text("utf-8")
    assert command("tune", "--out", run, "--no-real-images").status == 0
    assert not (run / "examples.npz").exists()
    assert not any(real.encode() in content for content in snapshot(run).values())


def test_data_is_known_after_its_folder_has_moved(command, table_run, tmp_path, snapshot):
    project = shutil.copytree(table_run.parent, tmp_path / "copy")
    shutil.copy(project / "customers.csv", tmp_path / "renamed.csv")
    with (project / "customers.csv").open("a") as file:
        file.write("\n")
    (tmp_path / "index.html").write_text("<!doctype html><title>My page</title>")
    before, run = snapshot(tmp_path), project / "run"
    for path in (project / "customers.csv", tmp_path / "renamed.csv"):
        assert "is this run's real data" in command("sample", run, "-o", path).err
        with pytest.raises(ValueError, match="real data"):
            tuner.load(run).model.export(path)
    for runs in ([run], [run, table_run]):
        assert "is not a page of" in command("report", *runs, "-o", tmp_path / "index.html").err
    assert snapshot(tmp_path) == before

    (run / "inputs.json").unlink()  # As in format 2, or for a frame.
    assert command("sample", run, "-o", tmp_path / "renamed.csv").status == 2
    for words in (["sample", run, "-o", tmp_path / "s.csv"], ["report", run, "-o", run / "p.html"]):
        assert [command(*words).status for _ in range(2)] == [0, 0]


def test_nothing_is_written_among_the_training_images(command, draw_pictures, tmp_path, snapshot):
    photos = draw_pictures(tmp_path / "project/photos")
    assert command("train", photos, "--out", photos / "run", "--iterations", 1).status == 0
    moved = photos.rename(tmp_path / "moved")
    (run := tmp_path / "run").symlink_to(shutil.move(moved / "run", tmp_path / "elsewhere"))
    before = snapshot(moved)
    for name in ("day/1.png", "new.png", "day/new"):
        assert "holds this run's real images" in command("sample", run, "-o", moved / name).err
    assert snapshot(moved) == before
    inside = shutil.copytree(run, moved / "run")
    assert command("sample", inside, "-o", inside / "sheet.png").status == 0
