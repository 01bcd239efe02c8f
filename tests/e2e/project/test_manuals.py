"""Help, man pages, completions, the shipped configuration and the install's layout."""
import gzip
import os
import re
import shlex
import subprocess

import pytest

from harness import BIN, BUILD, ROOT


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def command_names():
    return re.findall(r"^  ([a-z]+)  ", output(BIN / "gpuwatt", "--help"), re.M)


def test_every_command_has_examples_that_parse():
    page = output(BIN / "gpuwatt", "generate", "man").replace("\\-", "-").replace("\\(aq", "'").replace("\\(dq", '"')
    documented = re.findall(r"^gpuwatt .*", page.partition("COMMANDS")[2] + (ROOT / "docs/cli.md").read_text(), re.M)
    examples = [shlex.split(line.partition(" | ")[0], comments=True)[1:] for line in documented]
    assert {words[0] for words in examples} >= set(command_names())
    for words in examples:
        # With --version the words are checked, and nothing is run.
        assert output(BIN / "gpuwatt", "--version", *words).startswith("gpuwatt ")


@pytest.mark.parametrize("line, expected", [
    ("gpuwatt hi", "history"),
    ("gpuwatt --host box policy de", "delete"),
    ("gpuwatt cap 210 --cl", "--clamp"),
    ("gpuwatt energy --by m", "month"),
])
@pytest.mark.parametrize("shell", ["bash", "fish"])
def test_completion(need, shell, line, expected):
    ask = {"bash": f'COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}; _gpuwatt gpuwatt {line.split()[-1]}; '
                   'echo "${COMPREPLY[@]}"',
           "fish": f"complete -C '{line}' | cut -f1"}[shell]
    offered = output(need(shell), input=output(BIN / "gpuwatt", "generate", shell) + ask).split()
    assert offered == [expected]


def test_the_zsh_completion_is_valid(need):
    script = output(BIN / "gpuwatt", "generate", "zsh")
    assert output(need("zsh"), "-fn", input=script) == "" and "--clamp[" in script


def test_the_shipped_configuration_sets_nothing_names_every_setting_and_is_valid_uncommented(tmp_path):
    text = (ROOT / "systemd/gpuwatt.toml").read_text()
    assert all(line.startswith("#") for line in text.splitlines() if line)
    flags = set(re.findall(r"^ +--([a-z-]+)", output(BIN / "gpuwattd", "--help"), re.M))
    keys = {key.replace("_", "-") for key in re.findall(r"^#(\w+) =", text.partition("#[policies")[0], re.M)}
    assert keys == flags - {"config", "check-config", "version"}
    # With tls_listen, the certificate would have to exist.
    (tmp_path / "all.toml").write_text(re.sub(r"^#(?!tls_listen)(?=[a-z\[])", "", text, flags=re.M))
    assert "4 policies" in output(BIN / "gpuwattd", "--check-config", "--config", tmp_path / "all.toml")


def test_a_staged_install_has_valid_manuals_and_keeps_an_edited_configuration(need, tmp_path):
    install = ["cmake", "--install", BUILD / "systemd", "--prefix", "/usr"]
    output(*install, env={**os.environ, "DESTDIR": str(tmp_path)})
    assert (tmp_path / "etc/gpuwatt/gpuwatt.toml").stat().st_mode & 0o777 == 0o600
    (tmp_path / "etc/gpuwatt/gpuwatt.toml").write_text("# mine")
    output(*install, env={**os.environ, "DESTDIR": str(tmp_path)})
    assert (tmp_path / "etc/gpuwatt/gpuwatt.toml").read_text() == "# mine"
    assert (tmp_path / "usr/lib/gpuwatt/shims/nvidia-smi").samefile(tmp_path / "usr/bin/gpuwatt")
    pages = sorted(tmp_path.glob("usr/share/man/*/*"))
    assert [page.name for page in pages] == ["gpuwatt.1.gz", "gpuwattd.8.gz"]
    for page in pages:
        assert output(need("mandoc"), "-Tlint", "-Werror", input=gzip.decompress(page.read_bytes()).decode()) == ""


def test_the_helm_chart_asks_for_this_versions_image():
    version = output(BIN / "gpuwatt", "--version").split()[1]
    assert f'appVersion: "{version}"' in (ROOT / "deploy/helm/gpuwatt/Chart.yaml").read_text()


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
