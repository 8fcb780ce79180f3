import errno
import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zarr
from drawings import LEFT, RIGHT, stroke, two_cells
from tools import labels_of, paint_by_hand, tool_on

import napari_graphcut_priors as gc
from napari_graphcut_priors.annotation.document.gestures import Gesture
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.document.state import MODEL
from napari_graphcut_priors.annotation.storage import archive, autosave, encoding
from napari_graphcut_priors.annotation.storage.saver import Saver
from napari_graphcut_priors.annotation.storage.writer import Snapshot, Writer
from napari_graphcut_priors.annotation.tools.editor import Editor
from napari_graphcut_priors.annotation.tools.tracer import Tracer

STACK = np.array([two_cells()[0]] * 3)
CELLS = gc.EMSettings(
    boundary="edge", reach=0.5, membrane_width=5, contrast=90, noise=3, flux_weight=2,
    clean_up=False, extent="slice", neighbours=16, energy="regions", contrast_sigma=4, flux_sigma=1,
    smoothing=1,
)  # fmt: skip
EDITS = gc.EditSettings(boundary="bright", reach=-1, extent="volume", distance_weight=2)
NAME = '=1+1 <b>"é"</b>'


def worked_on():
    """Object 1 is followed and accepted, and object 2 is unfinished."""
    tracer = tool_on(STACK)
    tracer.document.image = Image(STACK, (40.0, 4.0, 4.0), source={"name": "EM"})
    tracer.paint(stroke(LEFT, held=[1]))
    tracer.propagate((1, None, None), "both")
    tracer.accept()
    tracer.describe(1, name=NAME)
    tracer.paint(stroke(RIGHT, held=[0]))
    tracer.paint(stroke((25, 140), ink=2, held=[0]))
    tracer.configure(CELLS)
    Editor(tracer.document).configure(EDITS)
    labels_of(tracer)
    return tracer


def contents(doc):
    snapshot = Snapshot.of(doc)
    objects = [encoding.encode_object(state) for state in snapshot.objects]
    return np.asarray(doc.labels).tolist(), snapshot.header, objects


def files(path):
    return {p.relative_to(path): p.stat().st_mtime_ns for p in path.rglob("*") if p.is_file()}


def test_everything_is_restored_and_work_goes_on_alike(tmp_path):
    tracer = worked_on()
    Saver(tracer.document, tmp_path / "a.graphcut").flush()
    again = Tracer(archive.load(tmp_path / "a.graphcut", tracer.document.image))
    assert contents(again.document) == contents(tracer.document)
    assert again.document.settings(gc.EMSettings) == CELLS
    for tool in (tracer, again):
        tool.paint(stroke((70, 90), ink=2, held=[0]))
        tool.accept()
        tool.accept()
        labels_of(tool)
    assert contents(again.document) == contents(tracer.document)
    assert again.document.current == 3


def test_a_file_of_version_1_opens_whole():
    doc = gc.load(Path(__file__).parents[1] / "saved" / "version-1.graphcut")
    assert [doc.labels[0][LEFT], doc.labels[2][LEFT], doc.labels[0][RIGHT]] == [1, 1, 2]
    assert (doc.record(1).name, doc.record(1).status) == (NAME, "done")
    assert (doc.current, doc.image.spacing) == (2, (40, 4, 4))
    assert np.bincount(doc.record(2).strokes[0].inks).tolist() == [0, 13, 13]
    assert set(doc.followed[1]) == {(0, None, None), (2, None, None)}
    assert (doc.settings(gc.EMSettings), doc.settings(gc.EditSettings)) == (CELLS, EDITS)


def test_huge_ids_are_saved_exactly(tmp_path):
    labels = np.zeros(STACK.shape, np.uint64)
    labels[0, 0, :3] = 2**24 + 1, 2**53 + 1, 2**64 - 1
    tool = tool_on(STACK, labels)
    tool.describe(2**53 + 1, status="flagged")
    labels_of(tool)
    Saver(tool.document, tmp_path).flush()
    assert contents(gc.load(tmp_path)) == contents(tool.document)


def test_what_cannot_be_opened_says_why(tmp_path):
    with pytest.raises(ValueError, match="no saved annotation"):
        gc.load(tmp_path)
    Saver(worked_on().document, tmp_path).flush()
    next(path for path in tmp_path.glob("*.zarr/c/**/*") if path.is_file()).unlink()
    with pytest.raises(ValueError, match="lacks part of its labels"):
        gc.load(tmp_path)
    manifest = tmp_path / "annotation.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Update"):
        gc.load(tmp_path)


def test_a_save_over_changes_that_it_has_not_seen_is_refused(tmp_path):
    Saver(worked_on().document, tmp_path).flush()
    first, second = gc.load(tmp_path), gc.load(tmp_path)
    savers = [Saver(doc, tmp_path, resume=True) for doc in (first, second)]
    for label, doc in enumerate((first, second), 5):
        paint_by_hand(doc, np.s_[0:3, 0:4, 0:4], label)
    savers[0].flush()
    with pytest.raises(ValueError, match="changes that were made elsewhere"):
        savers[1].flush()
    assert contents(gc.load(tmp_path)) == contents(first)
    Saver(second, tmp_path, replace=True).flush()
    assert contents(gc.load(tmp_path)) == contents(second)


def test_a_folder_that_another_process_is_saving_to_is_left_to_it(tmp_path):
    with stalled(KILLED, 2):
        (path,) = autosave.folder().glob("*.graphcut")
        before = files(path)
        with pytest.raises(ValueError, match="Somebody else is saving"):
            Saver(gc.load(path), path).flush()
        assert files(path).keys() == before.keys()
        assert np.unique(gc.load(path).labels).tolist() == [1]


def test_a_deleted_folder_is_written_again_in_full(tmp_path):
    saver = Saver(doc := worked_on().document, path := tmp_path / "a.graphcut")
    saver.flush()
    shutil.rmtree(path)
    saver.flush()
    assert contents(gc.load(path)) == contents(doc)


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b'{"cut')])
def test_a_damaged_folder_gives_what_is_intact(tmp_path, harm):
    Saver(doc := worked_on().document, tmp_path).flush()
    harm(tmp_path / "annotation.json")
    assert contents(gc.load(tmp_path)) == contents(doc)

    harm(next(tmp_path.glob("gestures-*")))
    with pytest.warns(UserWarning, match="lacks the gesture log"):
        again = gc.load(tmp_path)
    assert contents(again)[::2] == contents(doc)[::2]
    Saver(again, tmp_path.with_suffix(".copy")).flush()
    for path in (tmp_path, tmp_path.with_suffix(".copy")):
        with pytest.raises(ValueError, match="gesture log"):
            gc.replay(path, STACK)

    harm(next(tmp_path.glob("objects-*")))
    harm(next(tmp_path.glob("*.zarr/c/0/1/0/0")))
    with pytest.raises(ValueError, match=r"part of its labels.*partial=True"):
        gc.load(tmp_path)
    with pytest.warns(UserWarning, match="names and strokes"):
        assert np.array_equal(gc.load(tmp_path, partial=True).labels[::2], doc.labels[::2])


def test_a_save_holds_no_preview_and_does_not_wait_for_its_end(tmp_path):
    tracer = worked_on()
    tracer.accept()
    labels_of(tracer)
    before, saver = contents(tracer.document), Saver(tracer.document, tmp_path)
    tracer.preview(painted := stroke(RIGHT, held=[2]))
    assert labels_of(tracer)[2][RIGHT] == 3
    saver.request()
    while saver.busy:
        tracer.scheduler.wait()
    assert contents(gc.load(tmp_path)) == before
    tracer.paint(painted)
    labels_of(tracer)
    saver.flush()
    assert contents(gc.load(tmp_path)) == contents(tracer.document)


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(ValueError, match="holds other files"):
        Saver(worked_on().document, tmp_path).flush()


def test_only_changes_are_written_and_not_on_the_main_thread(tmp_path, monkeypatch):
    tool = tool_on(np.zeros((40, 20, 20)), np.ones((40, 20, 20), np.uint8))
    tool.describe(1, name="kept")
    labels_of(tool)
    saver, threads, stage = Saver(tool.document, tmp_path), [], Writer.stage
    monkeypatch.setattr(
        Writer, "stage", lambda *a: threads.append(threading.current_thread()) or stage(*a)
    )

    def save():
        saver.request()
        while saver.busy:
            tool.scheduler.wait()
        return files(tmp_path)

    before = save()
    paint_by_hand(tool.document, np.s_[7:8, 0:3, 0:3], 0)
    labels_of(tool)
    written = {path.as_posix() for path, _ in save().items() - before.items()}
    names = {re.sub(r"-\w+", "", name) for name in written if name[0] not in ".a"}
    assert names == {"gestures.json", "labels.zarr/c/1/7/0/0"}
    assert threading.main_thread() not in threads
    assert contents(gc.load(tmp_path)) == contents(tool.document)


@pytest.mark.parametrize("writes", range(5))
def test_a_full_disk_leaves_the_last_good_state(tmp_path, monkeypatch, writes):
    tracer = worked_on()
    saver = Saver(tracer.document, tmp_path)
    saver.flush()
    good, room = contents(tracer.document), iter(range(writes))
    paint_by_hand(tracer.document, np.s_[0:3, 40:60, 0:60], 5)
    labels_of(tracer)

    def fsync(file):
        if next(room, None) is None:
            file.truncate(3)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            saver.flush()
    assert contents(gc.load(tmp_path)) == good
    saver.flush()
    assert contents(gc.load(tmp_path)) == contents(tracer.document)


@contextmanager
def stalled(script, argument):
    """A process that has printed a line and waits. It is killed afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, str(argument)], **pipes) as child:
        try:
            assert child.stdout.readline()
            yield
        finally:
            child.kill()


KILLED = """
import os, sys, numpy as np
from napari_graphcut_priors.annotation.storage import autosave
from napari_graphcut_priors.annotation.document.document import Document
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.methods.common.result import Patch

doc = Document(Image(np.zeros((4, 9, 9)), (1, 1, 1), source={"name": "EM"}))
saver = autosave.Autosave(doc)
for label in (1, 2):
    with doc.step():
        doc.write(Patch(np.s_[0:4, 0:9, 0:9], np.array(True), label))
        doc.update(label, name="made")
    saver.flush()
    left = iter(range(int(sys.argv[1])))
    os.fsync = lambda file: next(left, None) is None and (print(flush=True), input())
"""


@pytest.mark.parametrize("writes", [2, 5])
def test_a_kill_in_mid_save_leaves_the_last_good_state_for_recovery(writes):
    with stalled(KILLED, writes):
        assert not autosave.leftovers()
    (leftover,) = autosave.leftovers()
    doc = gc.load(leftover.path)
    assert (np.unique(doc.labels).tolist(), list(doc.records)) == ([1], [1])
    assert "on EM, with 1 object," in leftover.summary


MERGING = """
import sys, numpy as np, zarr
from napari_graphcut_priors.annotation.document.document import Document
from napari_graphcut_priors.annotation.document.image import Image
from napari_graphcut_priors.annotation.storage import autosave
from napari_graphcut_priors.methods.common.result import Patch

doc = Document(Image(np.zeros((4, 9, 9)), (1, 1, 1)), zarr.open_array(sys.argv[1], mode="r+"))
saver = autosave.Autosave(doc)
saver.flush()
for label in (2, 3):
    with doc.step():
        for z in range(4):
            doc.write(Patch(np.s_[z : z + 1, 0:9, 0:5], np.array(True), label))
            if (label, z) == (3, 2):
                print(flush=True), input()
"""


def test_a_step_on_labels_in_place_is_whole_or_absent_after_a_kill(tmp_path):
    stored = zarr.create_array(tmp_path / "l.zarr", data=np.ones((4, 9, 9), "u2"), chunks=(1, 9, 9))
    with stalled(MERGING, tmp_path / "l.zarr"):
        tool_on(np.zeros(stored.shape), stored)
        assert stored[:, 0, 0].tolist() == [3, 3, 3, 2]  # its writer lives
    (leftover,) = autosave.leftovers()
    assert np.asarray(gc.load(leftover.path).labels)[:, 0, 4:6].tolist() == [[2, 1]] * 4
    assert {path.name for path in (tmp_path / "l.zarr").iterdir()} == {"c", "zarr.json"}


def test_labels_in_a_zarr_folder_are_not_copied_by_autosave(tmp_path):
    stored = zarr.create_array(
        tmp_path / "labels.zarr", shape=STACK.shape, dtype="u2", chunks=(1, 64, 64)
    )
    tracer = tool_on(STACK, stored)
    tracer.paint(stroke(LEFT, held=[1]))
    labels_of(tracer)
    saver = autosave.Autosave(tracer.document)
    saver.flush()
    assert not list(saver.path.glob("*.zarr/c"))
    assert np.array_equal(gc.load(saver.path).labels, labels_of(tracer))


def test_a_replay_gives_the_saved_labels(tmp_path):
    tracer = worked_on()
    doc, editor = tracer.document, Editor(tracer.document)
    paint_by_hand(doc, np.s_[0:2, 0:9, 0:9], 2)
    tracer.paint(stroke((5, 150), held=[2]))
    doc.undo()
    editor.toggle_lock(1)
    editor.preview(stroke(LEFT, ink=3, held=[2]))
    labels_of(editor)
    editor.paint(stroke(LEFT, ink=3, held=[2]))
    editor.merge(3)
    labels_of(editor)
    Saver(doc, tmp_path).flush()
    again = Tracer(archive.load(tmp_path, doc.image))
    again.accept()
    again.paint(stroke(RIGHT, held=[2]))
    labels_of(again)
    Saver(again.document, tmp_path).flush()
    assert len(again.document.gestures) == 14
    assert contents(gc.replay(tmp_path, STACK))[::2] == contents(again.document)[::2]
    with pytest.raises(ValueError, match="began blank"):
        gc.replay(tmp_path, STACK, doc.labels)


def test_a_file_of_version_1_is_replayed():
    path = Path(__file__).parents[1] / "saved" / "version-1.graphcut"
    assert (gc.replay(path, STACK).labels == gc.load(path).labels).mean() > 0.98


def test_bytes_are_saved_once_as_a_file_that_is_checked(tmp_path):
    doc, weights = tool_on(STACK).document, bytes(range(256))
    with doc.step(gesture=Gesture("learning", "use", (weights,), {})):
        doc.set(MODEL, weights)
    Saver(doc, tmp_path).flush()
    (attachment,) = tmp_path.glob("attachment-*")
    again = gc.load(tmp_path)
    assert (again.get(MODEL), again.gestures) == (weights, doc.gestures)
    attachment.write_bytes(weights[::-1])
    with pytest.warns(UserWarning, match="its model"):
        assert gc.load(tmp_path).get(MODEL) is None
