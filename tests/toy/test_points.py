import io

import numpy as np
import pandas as pd
import pytest

from teachkit import spreadsheets, toy

CLEAN = "price,größe,label\n1200.5,-0.5,cat\n3000,0.25,NA\n2100.25,1,cat\n1500,0,NA\n"
VALUES = [[1200.5, -0.5, "cat"], [3000, 0.25, "NA"], [2100.25, 1, "cat"], [1500, 0, "NA"]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").encode(),
        CLEAN.replace("1200.5", '"$1,200.50"').replace("-", "−").encode(),
        ("My points,,\n,,\n" + CLEAN.replace("\n", ",\n\n") + ",,\n").encode(),
        CLEAN.replace(",", " , ").partition("\n")[2].encode(),
        "".join(f",{line}\n" for line in CLEAN.splitlines()).encode(),
        pd.DataFrame(VALUES).to_csv().encode(),
        CLEAN.replace("price,größe", "2019,2020").replace(",0.25,", ",25%,").replace("3000", "3 000").encode(),
        pd.DataFrame(VALUES)[[2, 0, 1]].to_csv(header=False, index=False).encode(),
    ],
)
def test_files_as_spreadsheets_save_them(content):
    points = toy.load_points(content)
    assert points.table.to_numpy().tolist() == VALUES and points.classes == ["cat", "NA"]
    assert points.y.tolist() == [0, 1, 0, 1] and points.x[:, 1].tolist() == pytest.approx([-1, 0, 1, -1 / 3])


def test_a_heading_finds_a_label_that_is_a_number():
    points = toy.load_points(b"Class,a,b\n1,5,5\n1,6,5\n02,7,5\n02,8,5\n")
    assert points.classes == ["02", "1"] and points.x[:, 1].eq(0).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "two numbers and a label"),
        ("a,b,c\n", "0 rows"),
        (CLEAN + "1,2\n", "line 6 has 2 values"),
        (CLEAN + "1,,cat\n", "line 6 has 2 values"),
        (CLEAN + "1,2,3,cat\n", "line 6 has 4 values"),
        (CLEAN + "1,nan,cat\n", "line 6 has 'nan'"),
        ("1,n/a,cat\n" + CLEAN.partition("\n")[2], "line 1 has 'n/a'"),
        (CLEAN + "5'11,2,cat\n", "line 6 has"),
        ("NA,NA,cat\n" + CLEAN.partition("\n")[2], "line 1 has 'NA'"),
        ("1,,\n" + CLEAN.partition("\n")[2], "line 1 has 1 values"),
        ("1.200;1;a\n950;2;a\n3;3;b\n4;4;b\n", "'1.200' on line 1"),
        (CLEAN + "1,1e999,cat\n", "too large"),
        (CLEAN + "1,2,Cat\n", "only in case"),
        (CLEAN + "1,2,dog\n", "'dog' has one row"),
        (CLEAN + '1,2,"dog\n', "quotation marks"),
        ("1,234;1;a\n2,500;2;a\n3;3;b\n4;4;b\n", "'1,234' on line 1"),
        ("".join(f"1,2,{i % 11}\n" for i in range(22)), "11 different labels"),
        ("1,2,a\n" * 5001, "5,001 rows"),
        ("1,2,a\n" * 400_000, "2 MB"),
        ("PK\x03\x04\0\0\0", "not text"),
    ],
    ids=lambda value: value[-20:].encode("unicode_escape").decode(),
)
def test_a_bad_file_names_the_cause(content, cause):
    with pytest.raises(ValueError, match=cause):
        toy.load_points(content.encode())


def test_the_units_change_nothing():
    x, y = toy.make_data("balanced")
    files = [
        pd.DataFrame(x.double().numpy() * scale + shift).assign(y=y.numpy())
        for scale, shift in ((1, 0), ([1e6, 1e-6], 7))
    ]
    plain, scaled = (toy.load_points(table.to_csv(index=False, header=False).encode()) for table in files)
    assert plain.x.allclose(scaled.x, atol=1e-6)
    assert toy.trial(toy.Setup(), scaled).robust_accuracy(0.0)[0] > 0.8


def test_the_split_has_every_class_on_both_sides_and_bounds_the_training():
    labels = np.r_[[0] * 2, 1 + np.arange(4998) % 9]
    points = toy.load_points("".join(f"{i},{i},{label}\n" for i, label in enumerate(labels)).encode())
    train, test = points.split(0)
    assert sorted([*train.tolist(), *test.tolist()]) == list(range(5000)) and 990 <= len(train) <= 1010
    assert len(points.y[train[:200]].unique()) == len(points.y[test].unique()) == 10


def test_exported_labels_stay_text():
    labels = ["=1+1", " @x", "-1+2", "-1", "猫", 'a,"b"']
    content = spreadsheets.to_csv(pd.DataFrame({"=a": labels, "b": -0.5}))
    table = pd.read_csv(io.BytesIO(content), dtype=str)
    assert table["'=a"].tolist() == ["'=1+1", "' @x", "'-1+2", "-1", "猫", 'a,"b"'] and set(table["b"]) == {"-0.5"}
