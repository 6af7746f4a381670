import sys
import zipfile

from tests.support.sandbox import ROOT, Sandbox, finish, spawn
from tests.support.schemas import load
from tests.support.servers import IMAGE


def test_a_wheel_built_from_the_sdist_migrates_from_any_folder(empty, tmp_path, monkeypatch):
    build = spawn(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, ROOT)
    assert finish(build)[0] == 0
    site = tmp_path / "100% site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "lifekit" / "py.typed").exists()
    assert (site / "lifekit" / "procedures" / "NextGen.sql").exists()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site))
    where = "from lifekit.deploy.runner import MIGRATIONS; print(MIGRATIONS)"
    assert finish(spawn(sys.executable, "-c", where))[1].startswith(str(site))
    for command in ("upgrade", "check"):
        assert finish(spawn(sys.executable, "-m", "lifekit", command, "--url", empty))[0] == 0

    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    with Sandbox(empty.server_url) as shop:
        monkeypatch.setenv("LIFEKIT_URL", str(load(shop)))
        for command in ("init", "pull", "upgrade", "check"):
            assert finish(spawn(sys.executable, "-m", "lifekit", command))[0] == 0


def test_compose_pins_the_tested_image_and_binds_to_loopback():
    compose = (ROOT / "docker-compose.yml").read_text()
    assert f"image: {IMAGE}\n" in compose
    assert "ports:\n      - 127.0.0.1:" in compose
