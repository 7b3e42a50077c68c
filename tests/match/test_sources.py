"""Finding matches, the cache, downloads and `inspect`."""

import errno
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pooch
import pytest

from arm_jax.cli.inspection import inspect
from arm_jax.core.errors import InputError
from arm_jax.core.match import convert, open_matches, read_match, sources
from arm_jax.core.match.readers import downloads
from tests.match.checks import assert_same, assert_same_spells
from tests.match.test_providers import FILES, METRICA_EVENTS
from tests.simulate import match_tables, simulate_match, write_match


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTBALL_JAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path, cache):
    return write_match(simulate_match(seconds=10), tmp_path / "season" / "b")


@pytest.fixture
def conversions(monkeypatch):
    calls, real = [], convert.convert

    def counted(*arguments):
        calls.append(arguments)
        time.sleep(0.05)
        return real(*arguments)

    monkeypatch.setattr(convert, "convert", counted)
    return calls


def test_a_season_is_sorted_by_id_and_opened_lazily(folder, conversions):
    write_match(simulate_match(seed=1, seconds=10), folder.parent / "round 2" / "a")
    matches = open_matches([folder.parent, folder])
    assert [match.id for match in matches] == list(matches.ids) == ["simulated-0", "simulated-1"]
    assert matches[1:][0].id == matches[-1].id
    assert matches[0] is not matches[0]
    assert len(conversions) == 2


def test_the_cache_gives_back_what_was_converted(folder, conversions):
    fresh, cached = read_match(folder), read_match(folder / "tracking.parquet")
    assert_same(cached, fresh, atol=0)
    assert (cached.notes, list(cached.players), cached.pitch_length) == (fresh.notes, list(fresh.players), 105)
    assert len(conversions) == 1


def test_a_changed_added_or_removed_file_is_noticed(folder):
    path = folder / "match.json"
    before, state = read_match(folder), path.stat()
    time.sleep(0.02)
    path.write_text(path.read_text().replace('"Home"', '"Hull"'))
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert (before.home, read_match(folder).home) == ("Home", "Hull")
    (folder / "events.csv").unlink()
    assert read_match(folder).spells_detected


def test_a_damaged_cache_is_rebuilt(folder, cache):
    expected = read_match(folder)
    (entry,) = cache.glob("matches/*.npz")
    whole = entry.read_bytes()
    flips = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(40, len(whole), len(whole) // 12)]
    for damaged in [b"", whole[: len(whole) // 2], *flips]:
        entry.write_bytes(damaged)
        assert_same(read_match(folder), expected, atol=0)


def test_two_commands_on_one_cache_convert_once(folder, conversions):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(read_match, [folder, folder])
    assert_same(first, second)
    assert len(conversions) == 1


@pytest.mark.parametrize("fault", ["full", "unwritable"])
def test_a_failing_cache_costs_only_time(folder, cache, monkeypatch, caplog, fault):
    def no_space(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    if fault == "full":
        monkeypatch.setattr(np, "savez", no_space)
    else:
        cache.write_text("a file where the folder should be")
    assert open_matches([folder])[0].id == "simulated-0"
    assert "FOOTBALL_JAX_CACHE" in caplog.text
    assert not [path for path in cache.parent.rglob("*") if path.suffix in (".npz", ".partial")]


def test_large_matches_convert_in_other_processes(folder, conversions, monkeypatch):
    monkeypatch.setattr(sources, "WORTH_A_PROCESS_BYTES", 0)
    monkeypatch.setattr(sources, "_process_limit", lambda _: 2)
    write_match(simulate_match(seed=1, seconds=10), folder.parent / "a")
    assert len(list(open_matches([folder.parent]))) == 2
    assert not conversions


def test_tables_are_read_without_kloppy(folder):
    program = (
        "import sys; from arm_jax.core.match import read_match as r; r(sys.argv[1]); exit('kloppy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, folder]).returncode == 0


def test_what_is_not_a_season_is_refused(folder, tmp_path):
    with pytest.raises(InputError, match="nowhere: No such file"):
        open_matches([tmp_path / "nowhere"])
    copy = shutil.copytree(folder, folder.parent / "copy")
    match_tables(simulate_match(seed=1, seconds=10))[0].to_parquet(copy / "tracking.parquet")
    (copy / "events.csv").unlink()
    with pytest.raises(InputError, match="are both match simulated-0"):
        open_matches([folder.parent])
    with pytest.raises(InputError, match="holds 2 matches"):
        read_match(folder.parent)
    (copy / "tracking.parquet").unlink()
    with pytest.raises(InputError, match=r"copy: .* no readable tracking"):
        open_matches([folder.parent])
    with pytest.raises(InputError, match="no such open data"):
        open_matches(["open:everything"])


@pytest.fixture
def server(cache, monkeypatch):
    """A loopback host that answers the open data's file names with kloppy's excerpts of the same formats."""
    excerpts = {"matchinformation": "sportec_meta.xml", "events_raw": "sportec_events.xml"}
    excerpts |= {"positions_raw": "sportec_positional.xml", "Home_Team": "metrica_home.csv"}
    excerpts |= {"Away_Team": "metrica_away.csv", "3_metadata": "epts_metrica_metadata.xml"}
    excerpts |= {"3_tracking": "epts_metrica_tracking.txt"}
    excerpts |= {"_match.json": "skillcorner_meta_data.json", "extrapolated": "skillcorner_v3_raw_data.jsonl"}
    # kloppy has no events that go with these excerpts.
    place, player = {"time": 18.4, "x": 0.5, "y": 0.5}, {"id": "Track_1"}
    carry = {"index": 1, "team": {"id": "TEAM_A"}, "type": {"id": 10, "name": "CARRY"}, "subtypes": None}
    carry |= {"period": 1, "from": player, "to": None}
    written = {
        "3_events": json.dumps({"data": [carry | {"start": place, "end": place}]}).encode(),
        "RawEventsData": f"{METRICA_EVENTS}\nHome,PASS,,1,1,0.04,0.12,Player9,Player10,0.45,0.39\n".encode(),
        "dynamic_events": b"frame_start,frame_end,time_end,period,event_type,player_id,x_end,y_end,end_type,"
        b"pass_outcome\n",
    }

    class Host(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            host.asked.append(self.path)
            word = next(word for word in excerpts | written if word in self.path)
            content = host.page or written.get(word) or (FILES / excerpts[word]).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            broken = host.breaks > 0 and "positions" in self.path
            host.breaks -= broken
            self.wfile.write(content[:1000] if broken else content)

        def log_message(self, *_):
            pass

    host = http.server.HTTPServer(("127.0.0.1", 0), Host)
    host.asked, host.breaks, host.page = [], 0, None
    monkeypatch.setattr(pooch.core, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "HOSTS", dict.fromkeys(downloads.HOSTS, f"http://127.0.0.1:{host.server_port}"))
    threading.Thread(target=host.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    yield host
    host.shutdown()
    host.server_close()


def test_an_interrupted_download_spoils_nothing(server, cache):
    server.breaks = downloads.RETRIES + 1
    with pytest.raises(InputError, match="the download failed"):
        read_match("open:idsse/J03WMX")
    assert len(list((cache / "downloads" / "idsse" / "J03WMX").iterdir())) == 2
    server.breaks = 1  # and so the second attempt succeeds
    assert not read_match("open:idsse/J03WMX").spells_detected
    read_match("open:idsse/J03WMX")
    assert len(server.asked) == 2 + (downloads.RETRIES + 1) + 2


def test_a_web_page_is_not_taken_for_the_file(server, cache):
    server.page = b"<!DOCTYPE html><title>Sign in</title>"
    with pytest.raises(InputError, match="a web page"):
        read_match("open:metrica/Sample_Game_1")
    assert not list(cache.rglob("*.csv"))


def test_the_other_open_sets_arrive_with_their_events(server):
    matches = [read_match(f"open:metrica/Sample_Game_{game}") for game in (1, 2, 3)]
    matches += open_matches(["open:skillcorner/2016236"])
    assert [match.id for match in matches[:3]] == ["Sample_Game_1", "Sample_Game_2", "Sample_Game_3"]
    assert not any(match.spells_detected for match in matches)
    assert len(server.asked) == 12


def test_the_open_data_is_thirty_pinned_matches_under_kloppys_names():
    from kloppy._providers.sportec import get_IDSSE_url

    assert [len(matches) for matches in downloads.FILES.values()] == [7, 3, 20]
    assert all(re.search(r"/[0-9a-f]{40}(/|$)", host) for host in downloads.HOSTS.values())
    for match, paths in downloads.FILES["idsse"].items():
        theirs = [get_IDSSE_url(match, kind) for kind in ("meta", "event", "tracking")]
        assert [f"{downloads.HOSTS['idsse'][:-40]}main/{path}" for path in paths] == theirs


def test_inspect_exports_spells_that_can_be_corrected_and_passed_back(folder, tmp_path, capsys):
    (folder / "events.csv").unlink()
    (folder / "match.json").write_text('{"id": "../up", "home": "$x$", "home_attacks": {"1": "left"}}')
    tracking = pd.read_parquet(folder / "tracking.parquet").replace({"player_id": {"h10": "=1+1"}})
    tracking.to_parquet(folder / "tracking.parquet")
    detected = read_match(folder)
    inspect([str(folder)], tmp_path / "out")
    assert "repaired period 1: $x$ attack right, against the given flag" in capsys.readouterr().out
    (table,) = (tmp_path / "out").glob("*/events.csv")
    assert table.with_name("frames.png").stat().st_size > 10_000
    assert ",'=1+1," in table.read_text("utf-8")

    shutil.copy(table, folder)
    assert_same_spells(read_match(folder), detected)
    table.write_text(corrected := table.read_text("utf-8").replace("pass", "shot"), "utf-8")
    with pytest.raises(InputError, match="was changed after it was written"):
        inspect([str(folder)], tmp_path / "out")
    assert table.read_text("utf-8") == corrected
