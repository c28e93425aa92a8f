RESULTS = """
    model,ticket,grade
    a,007,0.9
    a,007,0.2
    b,007,0.9
"""
FLAGS = ("--case-column", "ticket", "--threshold", "50%")


def test_several_systems_go_out_and_come_back(project):
    project.write("results.csv", RESULTS)
    done = project.failrate("export", "results.csv", *FLAGS, "--out", "new/t.xlsx", "--json")
    assert (done.json["what"], done.json["rows"]) == ("trials", 3)
    systems = project.failrate("report", "new/t.xlsx", "--json").json["systems"]
    assert {name: each["failure_rate"] for name, each in systems.items()} == {"a": 0.5, "b": 0}


def test_a_baseline_is_of_one_system(project):
    project.write("results.csv", RESULTS)
    command = ("export", "results.csv", *FLAGS, "--out", "baseline.json")
    assert "--system" in project.failrate(*command, code=2).err
    assert "a baseline of 1 case" in project.failrate(*command, "--system", "a").out


def test_labels_are_never_overwritten(project):
    project.write("results.csv", "id,ok,output\na,1,fine\n")
    command = ("export", "results.csv", "--what", "labels", "--out", "labels.csv")
    project.failrate(*command)
    assert "may hold labels" in project.failrate(*command, code=2).err
