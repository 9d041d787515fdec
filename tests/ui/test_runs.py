import asyncio

SPOT = "[w.spot('training', epoch=e, loss=1 / (e + 1)) for w in [ResultWriter()] for e in range(20)]"
BUSY = "sum(i * i for i in range(3 * 10**6))"


async def submit(lab, **plan):
    lab.plan(**plan)
    return await asyncio.to_thread(lab.batch, "--detach")


async def test_a_sweep_on_the_cluster_shows_live(swarm, open_app):
    gate = swarm.share / "gate"
    async with open_app(swarm) as user:
        await user.sees(f"No runs on {swarm.cluster.manager_ip}")
        await submit(swarm, more=f'[params]\nuntil = "{gate}"\ndo = "{BUSY}"')
        await user.sees(r"▾ plan .* 0/2", r"running +probe +tiny +1 .* on (manager|worker)")
        await user.press("j", "j")
        await user.sees("probe starts 1", "following", r"CPU +·*[▁-█]+ +\d+%", r"Memory +·*[▁-█]+ +[\d.]+ MB")
        await user.sees(r"GPU +·+ +–", "evaluated as it ends")
        assert "probe ends" not in user.screen

        gate.touch()
        await user.sees("probe ends", "2/2", "AUC-ROC +0")
        (run,) = (name for name in swarm.statuses() if swarm.read(name, "service_config.json")["graflag_tui"]["seed"])
        auc = swarm.read(run, "eval/evaluation.json")["metrics"]["auc_roc"]
        await user.sees(rf"AUC-ROC +{auc:.4f}", rf"completed +probe +tiny +1 .* {auc:.4f}")
        await user.press("g")
        await user.sees(r"probe +0\.\d+ ± \S+ \(2\)")


async def test_a_lost_link_dims_the_runs_and_the_app_recovers(swarm, open_app):
    gate = swarm.share / "gate"
    await submit(swarm, seeds=1, more=f'[params]\nuntil = "{gate}"')
    async with open_app(swarm) as user:
        await user.sees("▶ running +probe")
        await user.press("j")
        await user.sees("probe starts 0")
        bright = user.style_of("tiny")
        swarm.cluster.drop_link()
        try:
            await user.sees(r"No link for [1-9]\d* s", r"\? unknown +probe .* was running", "probe starts 0")
            assert user.style_of("tiny").color != bright.color
            assert "failed" not in user.screen
            await user.press("6")
            await user.sees("Waiting for the link")
            gate.touch()
            await asyncio.to_thread(swarm.wait_for, "completed")
        finally:
            swarm.cluster.restore_link()
        await user.sees("new here +methods/probe")
        await user.press("1")
        await user.sees("✓ completed +probe", "probe ends")
        assert "No link" not in user.screen and user.screen.count("probe starts 0") == 1
        assert user.style_of("tiny").color == bright.color


async def test_a_failed_build_shows_its_log(swarm, open_app):
    swarm.write("images/slim/Dockerfile", f"FROM {swarm.cluster.slim_image}\nRUN echo no such $((40+2)) && false\n")
    await submit(swarm, seeds=1)
    async with open_app(swarm) as user:
        await user.sees("✗ failed +probe")
        await user.press("j")
        await user.sees("no such 42")


async def test_marked_runs_are_overlaid_and_compared(lab, open_app):
    await submit(lab, seeds=1, more=f'[params]\nlr = [0.1, 0.2]\ndo = "{SPOT}"')
    async with open_app(lab) as user:
        await user.sees("2/2")
        await user.press("j", "]")
        await user.sees("loss by epoch", "[⠁-⣿]")
        await user.press("]")
        await user.sees("ROC", "Precision by recall", "Scores")
        await user.press("]")
        await user.sees(r"lr +0\.1", "sleep +0", "Provenance")
        await user.press("space", "space")
        await user.sees("2 marked runs", r"lr +0\.1 +0\.2", "The same in all")
        await user.press("[", "[")
        await user.sees("━ lr=0.1 +━ lr=0.2", "loss by epoch")
        assert user.style_of("━ lr=0.1").color != user.style_of("━ lr=0.2").color
        await user.press("escape", "]", "]", "]")
        await user.sees("│ ✓ .*scores", "│ ! ")


async def test_cursor_marks_and_filter_outlast_new_runs(lab, open_app):
    await submit(lab, seeds=3)
    async with open_app(lab) as user:
        await user.sees("3/3")
        await user.press("j", "space", "/")
        await user.enter("seed=1")
        await user.sees(r"▌ +✓ completed +probe +tiny +1", "/seed=1 · 1 marked")
        await submit(lab, seeds=2, more='name = "later"\n[params]\nlr = 0.5')
        await user.sees(r"later .* 2/2")
        await user.sees(r"(?s)later.*plan.*▌ +✓ completed +probe +tiny +1", "/seed=1 · 1 marked")
        await user.press("escape")
        await user.sees(r"● ✓ completed +probe +tiny +0", r"▌ +✓ completed +probe +tiny +1")
        await user.press("s", "s", "c")
        await user.sees("by score", "Copied 1 name")
        scores = [line.split()[-1] for line in user.lines(r"completed +probe +tiny +\d +\S+ s +0\.\d+")][-3:]
        assert scores == sorted(scores, reverse=True) and user.app.clipboard in lab.statuses()


async def test_stopping_and_deleting_ask_first_and_default_to_no(lab, open_app):
    await submit(lab, seeds=1, more='[params]\nuntil = "/never"')
    async with open_app(lab) as user:
        await user.sees("▶ running +probe")
        await user.press("x")
        await user.sees(r"Stop 1 run\?", "probe on tiny")
        await user.press("enter")
        await user.sees_no("Stop 1 run")
        assert list(lab.statuses().values()) == ["running"]
        await user.press("x", "y")
        await user.sees("■ stopped +probe .* stopped by the user")
        await user.press("ctrl+d")
        await user.sees(r"Delete 1 run\?", "cannot be undone")
        await user.press("y")
        await user.sees("No runs on this machine yet")
        assert not lab.statuses()


async def test_leaving_says_that_runs_go_on(lab, open_app):
    await submit(lab, seeds=1, more='[params]\nuntil = "/never"')
    async with open_app(lab) as user:
        await user.sees("▶ running +probe")
        await user.press("q")
    assert "1 run going on" in user.app.return_value
    assert list(lab.statuses().values()) == ["running"]


def test_without_a_terminal_the_app_refuses(lab):
    assert "needs a terminal" in lab.cli(code=2).stderr
