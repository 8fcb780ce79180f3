"""Repairs, views, and who has the brush and keys, in a real window."""

import numpy as np
from drawings import LEFT, iou, tubes, two_cells
from driver import SHIFT, QPoint, Qt, QTest, wait
from qtpy.QtWidgets import QPushButton

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.synthetic import em_stack
from napari_graphcut_priors.widgets.viewer.overlay import borders

IMAGE, LEFT_CELL, RIGHT_CELL = two_cells()
A, B = (32, 26), (32, 70)
STACK, BOTH = tubes(*[[(*A, 14), (*B, 12)]] * 6, shape=(64, 96))
TUBES = np.uint8(BOTH * np.where(np.arange(96) < 48, 1, 2))


def test_borders_join_edges_into_runs():
    ends = borders(np.array([[1, 1, 0]])).reshape(-1, 4) + 0.5
    assert ends.tolist() == [[0, 0, 0, 2], [1, 0, 1, 2], [0, 0, 1, 0], [0, 2, 1, 2]]


def test_each_repair_is_one_key_and_one_step_and_the_view_follows(window):
    viewer = window.viewer
    viewer.add_image(STACK, scale=(3, 1, 1))
    layer = viewer.add_labels(TUBES.copy(), scale=(3, 1, 1))
    panel = window.open("Objects")
    viewer.dims.set_current_step(0, 3)
    window.point_at((3, *A))
    window.key("U")
    assert panel.view.outline.points.mean(axis=0).round().tolist() == list(A)
    window.point_at((3, *B))
    assert "object 2" in panel.workspace.canvas.layer.get_status((9, *B), world=True)["coordinates"]
    for key, after in {"J": [1] * 6, "Q": [0] * 6, "X": [2, 2, 2, 0, 2, 2]}.items():
        window.key(key, SHIFT)
        assert window.labels[:, *B].tolist() == after
        window.undo()
        assert np.array_equal(window.labels, TUBES)
    for key, label in {"T": 1, "D": 3}.items():
        window.key(key, SHIFT)
        assert window.labels[3, *B] == label
        window.undo()
    window.key("K", SHIFT)
    assert window.labels[:, *A].tolist() == [1, 1, 1, 1, 3, 3]
    for z, faint in ((4, True), (5, False), (3, False)):
        viewer.dims.set_current_step(0, z)
        window.settle()
        assert bool(len(panel.view.beside.points)) == faint

    window.key("O", SHIFT)
    assert (layer.show_selected_label, layer.selected_label) == (True, 1)
    window.key("O", SHIFT)
    assert not layer.show_selected_label
    window.key("F", SHIFT)
    assert viewer.dims.ndisplay == 3
    assert [x.name for x in viewer.layers if x.visible] == [f"{layer.name} in 3D"]
    assert viewer.layers[-1].vertices.mean(axis=0)[1:].round().tolist() == list(A)
    window.key("F", SHIFT)
    assert (viewer.dims.ndisplay, viewer.dims.current_step[0], len(viewer.layers)) == (2, 3, 3)
    assert panel.workspace.ink == 1

    window.key("F", SHIFT)
    wait(150)  # napari's next draw would crash, but for `guard_layer_removal`
    QTest.mouseClick(viewer.window._qt_viewer.layerButtons.deleteButton, Qt.MouseButton.LeftButton)
    window.settle()
    wait(150)
    assert (viewer.dims.ndisplay, [x.visible for x in viewer.layers]) == (2, [True] * 3)


def test_fifty_objects_get_a_class_or_are_deleted_in_one_step(window):
    labels = np.arange(1, 101).reshape(10, 10)
    window.viewer.add_image(np.zeros(labels.shape))
    window.viewer.add_labels(labels.copy())
    panel = window.open("Objects")
    table, doc = panel.objects, panel.workspace.document
    window.until(lambda: table.objects.rowCount() == 100)
    assert table.objects.data(table.objects.index(0, 0), Qt.ItemDataRole.DecorationRole).isValid()
    for row, modifier in [(0, Qt.KeyboardModifier.NoModifier), (49, SHIFT)]:
        table.scrollTo(cell := table.objects.index(row, 3))
        at = table.visualRect(cell).center()
        QTest.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, modifier, at)
    QTest.keyClicks(panel.repairs.class_name, "glia")
    QTest.keyClick(panel.repairs.class_name, Qt.Key.Key_Return)
    window.settle()
    assert [k for k in range(101) if doc.record(k).class_name == "glia"] == list(range(1, 51))
    window.click("Delete rows")
    assert np.array_equal(window.labels, labels * (labels > 50))
    window.undo()
    assert np.array_equal(window.labels, labels)
    assert doc.record(50).class_name == "glia"
    window.undo()
    assert not doc.records


def test_one_panel_has_the_brush_and_keys_and_the_users_own_come_back(window):
    viewer, pressed = window.viewer, []
    viewer.bind_key("Q", lambda _: pressed.append("mine"))
    viewer.add_image(IMAGE, name="EM")
    objects = window.open("Objects")
    window.paint(LEFT)
    regions = window.open("Regions")
    wait(50)
    assert viewer.window._qt_window.size().width() <= 1366
    assert viewer.window._qt_window.size().height() <= 768
    assert abs(objects.height() - regions.height()) < 10
    assert not objects.tabs.visibleRegion().isEmpty()
    names = ["EM", "Objects", "Objects strokes", "Regions", "Regions strokes"]
    assert [layer.name for layer in viewer.layers] == names
    assert [bool(panel.footer.owner.text()) for panel in (objects, regions)] == [False, True]
    window.key("Q")
    assert viewer.layers["Objects"].data.any()

    viewer.layers.selection.active = viewer.layers["Objects strokes"]
    window.panel = objects
    window.settle()
    assert [bool(panel.footer.owner.text()) for panel in (objects, regions)] == [True, False]
    viewer.window.remove_dock_widget(objects)
    assert "Objects strokes" not in viewer.layers
    assert viewer.layers.selection.active.name == "Regions strokes"
    regions.parent().hide()
    viewer.add_image(IMAGE, name="later")
    QTest.keyClick(window.canvas, Qt.Key.Key_Q)
    wait(20)
    assert pressed == ["mine"]
    assert [layer.name for layer in viewer.layers] == ["EM", "Objects", "later"]
    assert iou(viewer.layers["Objects"].data, LEFT_CELL) > 0.95


def test_a_dab_works_or_says_why_not_and_no_control_moves(window):
    window.viewer.add_image(STACK)
    panel = window.open("Objects")
    z, strokes = window.viewer.dims.current_step[0], panel.workspace.canvas.layer

    def places():
        buttons = [button for button in panel.findChildren(QPushButton) if button.isVisible()]
        return {button.text(): button.mapTo(panel, QPoint()) for button in buttons}

    panel.tabs.setCurrentIndex(1)
    wait(100)
    before = places()
    window.paint((z, *A))
    window.key("H")
    window.until(lambda: panel.steering.plot.series)
    panel.say("A long message. " * 40 + "x" * 300)
    wait(50)
    assert places() == before

    window.key("N")
    window.key("L")  # napari's picker
    window.paint((z, *A))
    assert panel.status.text().startswith("Object 1, ")
    window.paint((z, *B))
    assert window.labels[z, *B] == 1
    for label, said in [(0, "only rubs"), (9, "none of this panel's")]:
        strokes.selected_label = label
        window.paint((z, 5, 5))
        assert said in panel.status.text()
    window.key("G")
    window.viewer.dims.ndisplay = 3
    QTest.mouseClick(window.canvas, Qt.MouseButton.LeftButton)
    window.settle()
    assert "2D view" in panel.status.text()
    assert not window.labels[:, 5, 5].any()


def test_each_click_makes_an_object_and_worst_leads_through_them_once_followed(window):
    window.viewer.add_image(STACK)
    doc = window.open("Objects").workspace.document
    window.key("C", SHIFT)
    for at in (A, B):
        window.paint((2, *at))
    window.key("H", SHIFT)
    assert iou(window.labels == 2, TUBES == 2) > 0.9
    visited = []
    for _ in range(2):
        window.key("W")
        visited.append(doc.current)
        assert "confidence" in window.panel.status.text()
        window.key("N")
    assert sorted(visited) == [1, 2]


def test_everything_is_labelled_reviewed_and_accepted_by_keys(window):
    window.viewer.add_image(em_stack((3, 128, 128), cell_size=40, organelles=False)[0])
    panel = window.open("Objects")
    panel.everything.scope.setCurrentText("the stack")
    window.key("E", SHIFT)
    first, doc = window.labels.copy(), panel.workspace.document
    window.until(lambda: len(panel.view.hatching.points))
    slider = panel.everything.slider
    slider.setSliderDown(True)
    slider.setValue(slider.maximum())
    window.settle()
    changed = (window.labels != first).any(axis=(1, 2)).tolist()
    assert (changed, len(doc.history.done)) == ([False, True, False], 1)
    slider.setSliderDown(False)
    window.settle()
    window.undo()
    assert (np.array_equal(window.labels, first), slider.value()) == (True, 0)

    window.point_at((1, 100, 100))
    window.key("D", SHIFT)
    first = window.labels.copy()
    window.point_at((1, 20, 20))
    window.key("N")
    assert [k for k, r in doc.records.items() if r.status == "done"] == [first[1, 20, 20]]
    window.key("R", SHIFT)
    question = panel.review.question
    assert "?" in panel.status.text()
    assert len(panel.review.change.points)
    window.key("Y")
    box, mask, label = question.patches[0]
    assert (window.labels[box][mask] == label).all()
    window.undo()
    assert np.array_equal(window.labels, first)
    window.key("N", SHIFT)
    assert "proposed" not in {record.status for record in doc.records.values()}
    window.until(lambda: not len(panel.view.hatching.points))


def test_the_review_gives_the_view_back(window):
    viewer, stack = window.viewer, em_stack((6, 96, 96), cell_size=40, organelles=False)[0]
    labels = gc.segment_all(stack).labels
    labels[3:][labels[3:] == labels[3, 48, 48]] = 99
    viewer.add_image(stack)
    viewer.add_labels(labels)
    window.open("Objects")
    viewer.scene.camera.zoom = 5
    for leave in (lambda: window.click("Stop"), lambda: window.key("Y")):
        window.key("R", SHIFT)
        assert 0 in viewer.dims.displayed  # the cut lies between two slices
        leave()
        wait(20)
        assert (viewer.dims.order, viewer.scene.camera.zoom) == ((0, 1, 2), 5)
    assert window.labels[2, 48, 48] == window.labels[3, 48, 48]


def test_a_right_click_draws_an_outline_where_the_image_has_none(window):
    window.viewer.add_image(IMAGE)
    window.open("Objects")
    window.paint((45, 20), (45, 72))  # right across what is then drawn round
    window.encircle((30, 30), (30, 60), (60, 60), (60, 30))
    square = np.zeros(IMAGE.shape, bool)
    square[27:64, 27:64] = True
    assert iou(window.labels, square) > 0.95
    assert not window.strokes[35:55, 35:55].any()
    window.undo()
    assert iou(window.labels, LEFT_CELL) > 0.95
