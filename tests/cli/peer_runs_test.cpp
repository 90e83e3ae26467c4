// Runs of the real Trainer, Lightning and SummaryWriter, held to what those say of them.
#include "tests/support/support.h"

#include <nlohmann/json.hpp>

#include <cmath>

using namespace ember;
using namespace ember::test;
using Json = nlohmann::json;
namespace fs = std::filesystem;

namespace {

using Numbers = std::vector<double>;

Json jsonOf(std::vector<std::string> arguments) {
    arguments.emplace_back("--json");
    const CliRun run = runCli(arguments);
    if (run.status != 0)
        fail(ErrorCode::Internal, run.errors);
    return Json::parse(run.output);
}

Json timelineOf(const fs::path& folder) {
    return jsonOf({"timeline", folder});
}

Json expected(const char* peer) {
    return Json::parse(readFile(fixture("runs/expected.json"))).at(peer);
}

Numbers column(const Json& list, const char* key) {
    Numbers values;
    for (const Json& entry : list)
        values.push_back(entry.at(key).is_null() ? -1 : entry.at(key).get<double>());
    return values;
}

Json curveOf(const Json& run, const std::string& split, const std::string& name) {
    for (const Json& metric : run.at("metrics")) {
        if (metric.at("split") == split && metric.at("name") == name)
            return metric.at("epochs");
    }
    return Json::array();
}

std::string bestOf(const Json& run) {
    const Json& best = run.at("best");
    return best.at("direction").get<std::string>() + ' ' + best.at("metric").get<std::string>() + " at " +
           best.at("step").dump();
}

fs::path copyOf(const TempFolder& folder, const std::string& run) {
    fs::copy(fixture("runs") / run, folder / "run", fs::copy_options::recursive);
    return folder / "run";
}

}  // namespace

class PeerRunsTest : public QObject {
    Q_OBJECT

private slots:
    void readsTheTrainer() {
        const Json peer = expected("trainer");
        const Json run = timelineOf(fixture("runs/trainer"));
        QCOMPARE(run["unit"].get<std::string>(), "step");
        QCOMPARE(column(run["checkpoints"], "step"), (Numbers{4, 8, 12}));
        QCOMPARE(column(curveOf(run, "train", "loss"), "value"), peer["loss"].get<Numbers>());
        QCOMPARE(bestOf(run), "highest valid accuracy at " + peer["best_step"].dump());
        QCOMPARE(run["best"]["value"].dump(), peer["best_accuracy"].dump());
        QCOMPARE(run["warnings"].dump() + run["partial"].dump(), "[]null");
    }

    void readsAStateAlone() {
        const TempFolder folder;
        folder.write("trainer_state.json",
                     R"({"global_step": 3, "epoch": 1.5, "best_metric": 0.25, "log_history": [)"
                     R"({"step": 1, "loss": NaN, "eval_wer2": 0.25, "eval_loss": 2, "note": "NaN Infinity"},)"
                     R"({"step": 2, "loss": -Infinity, "eval_wer2": 0.5, "eval_loss": 1},)"
                     R"({"step": 3, "train_runtime": 9, "train_loss": 4}, {"step": 3, "eval_loss": 0.5}]})");
        const Json run = timelineOf(folder.path());
        QCOMPARE(column(curveOf(run, "train", "loss"), "value"), (Numbers{-1, -1}));
        QCOMPARE(column(curveOf(run, "valid", "loss"), "value"), (Numbers{2, 1}));
        QCOMPARE(column(curveOf(run, "final", "loss"), "value"), Numbers{0.5});
        QCOMPARE(run["metrics"].size(), 4U);
        QCOMPARE(bestOf(run), "lowest valid wer2 at 1");
        QCOMPARE(run["partial"].dump(), R"({"epoch":2,"share":0.5})");
    }

    void aSecondTrainingOfTheTrainerStandsAlone() {
        const TempFolder folder;
        backdate(copyOf(folder, "trainer"));
        folder.write("run/checkpoint-4/trainer_state.json",
                     R"({"global_step": 4, "log_history": [{"step": 4, "loss": 9}]})");
        const Json run = timelineOf(folder / "run");
        QCOMPARE(column(curveOf(run, "train", "loss"), "value"), Numbers{9});
        QCOMPARE(column(run["checkpoints"], "step"), Numbers{4});
        QVERIFY_CONTAINS(run["warnings"].dump(), "earlier training");
    }

    void readsLightning() {
        const Json peer = expected("lightning");
        const Json run = timelineOf(fixture("runs/lightning_logs/version_0/checkpoints"));
        const Json validation = curveOf(run, "valid", "loss");
        QCOMPARE(column(validation, "value"), peer["val_loss"].get<Numbers>());
        QCOMPARE(column(validation, "epoch"), column(run["checkpoints"], "step"));
        QCOMPARE(bestOf(run), "highest valid margin, mean at 12");
        QCOMPARE(run["best"]["file"].get<std::string>(), "checkpoints/" + peer["best_file"].get<std::string>());
        QCOMPARE(run["tensors"].size(), 2U);
        QCOMPARE(run["warnings"].dump() + run["partial"].dump(), "[]null");
    }

    void readsCsv_data() {
        QTest::addColumn<QByteArray>("text");
        QTest::addColumn<Numbers>("values");
        QTest::addColumn<QString>("warning");
        QTest::newRow("semicolons") << QByteArray("step;loss\r\n0;0,5\r\n;\r\n1;0,25") << Numbers{0.5, 0.25} << "";
        QTest::newRow("tabs") << QByteArray("x\tstep\tloss\n\t0\t0.5\n") << Numbers{0.5} << "";
        QTest::newRow("sorted by loss") << QByteArray("step,loss\n1,0.25\n0,0.5\n") << Numbers{0.5, 0.25} << "";
        QTest::newRow("diverged") << QByteArray("step,loss\n0,nan\n1,-inf\n") << Numbers{-1, -1} << "";
        QTest::newRow("cut in a row") << QByteArray("step,loss,x\n0,1,\n1,0.2") << Numbers{1} << "line 3";
        QTest::newRow("no number") << QByteArray("step,loss\n0,1\n1,25%\n") << Numbers{1} << "line 3";
    }
    void readsCsv() {
        QFETCH(QByteArray, text);
        QFETCH(Numbers, values);
        QFETCH(QString, warning);
        const TempFolder folder;
        backdate(folder.write("metrics.csv", text.toStdString()));
        const Json run = timelineOf(folder.path());
        QCOMPARE(column(curveOf(run, "", "loss"), "value"), values);
        QCOMPARE(run["warnings"].size(), warning.isEmpty() ? 0U : 1U);
        QVERIFY_CONTAINS(run["warnings"].dump(), warning.toStdString());
    }

    void readsTensorBoard() {
        const Json peer = expected("tensorboard");
        const Json run = timelineOf(fixture("runs/tensorboard"));
        QCOMPARE(run["metrics"].size(), peer.size());
        for (const auto& [tag, split, name] :
             {std::tuple("Loss/train", "train", "Loss"), {"Loss/val", "valid", "Loss"}, {"rate", "", "rate"}}) {
            QCOMPARE(column(curveOf(run, split, name), "epoch"), peer[tag]["steps"].get<Numbers>());
            QCOMPARE(column(curveOf(run, split, name), "value"), peer[tag]["values"].get<Numbers>());
        }
        QCOMPARE(bestOf(run), "lowest valid Loss at 2");
    }

    void damagedEventsAreNamed_data() {
        QTest::addColumn<int>("fromEnd");
        QTest::addColumn<bool>("isCut");
        QTest::addColumn<QString>("warning");
        QTest::newRow("cut") << 3 << true << "[]";
        QTest::newRow("value") << 6 << false << "left out 1 damaged record";
        QTest::newRow("length") << 44 << false << "the length of a record is damaged";
    }
    void damagedEventsAreNamed() {
        QFETCH(int, fromEnd);
        QFETCH(bool, isCut);
        QFETCH(QString, warning);
        const TempFolder folder;
        std::string events = readFile(copyOf(folder, "tensorboard") / "events.out.tfevents.2.host");
        events[events.size() - fromEnd] ^= 1;
        backdate(
            folder.write("run/events.out.tfevents.2.host", events.substr(0, events.size() - (isCut ? fromEnd : 0))));
        const Json run = timelineOf(folder / "run");
        QCOMPARE(column(curveOf(run, "train", "Loss"), "epoch").back(), 7.0);
        QVERIFY_CONTAINS(run["warnings"].dump(), warning.toStdString());
    }

    void comparesRuns() {
        const fs::path runs = fixture("runs/lightning_logs");
        const Json both = jsonOf({"timeline", runs / "version_0", runs / "version_1"});
        QCOMPARE(both["config_differences"].dump(), R"([{"file":"hparams.yaml","key":"rate","values":["0.1","0.3"]}])");
        QCOMPARE(both["runs"][0].dump(), timelineOf(runs / "version_0").dump());
        QCOMPARE(timelineOf(runs).dump(), both.dump());

        double distance = 0;
        double norm = 0;
        const Snapshot a = open(both["weights"]["files"][0].get<std::string>());
        const Snapshot b = open(both["weights"]["files"][1].get<std::string>());
        for (const char* path : {"state_dict.linear.weight", "state_dict.linear.bias"}) {
            const Numbers first = valuesOf(tensorAt(*a, path));
            const Numbers second = valuesOf(tensorAt(*b, path));
            for (std::size_t index = 0; index < first.size(); ++index) {
                distance = std::hypot(distance, first[index] - second[index]);
                norm = std::hypot(norm, first[index]);
            }
        }
        QVERIFY(std::abs(both["weights"]["distances"][1].get<double>() - distance / norm) < 1e-6);

        QCOMPARE(bestOf(jsonOf({"timeline", runs, "--highest", "valid loss"})["runs"][0]).substr(0, 18),
                 "highest valid loss");
        QVERIFY_CONTAINS(runCli({"timeline", runs}).output, "hparams.yaml: rate  0.1");
        QVERIFY_CONTAINS(runCli({"timeline", runs, "--at", "4"}).errors, "They share 12.");
        QVERIFY_CONTAINS(runCli({"timeline", runs, "--lowest", "los"}).errors, "'valid loss'");
    }

    void comparesConfigsByValue() {
        const TempFolder folder;
        for (const char* run : {"a", "b"})
            folder.write(std::string(run) + "/metrics.csv", "step,loss\n0,1\n");
        folder.write("a/hparams.yaml", "rate: 1.0e-04\nnet: &n {sizes: [1, 2]}\ncopy: *n\nhub_token: one\n");
        folder.write("b/hparams.yaml", "rate: 0.0001\nnet:\n  sizes:\n  - 1\n  - 3\nhub_token: two\n");
        const Json differences = timelineOf(folder.path())["config_differences"];
        QCOMPARE(differences.size(), 2U);
        QCOMPARE(differences[0]["key"].get<std::string>(), "net.sizes");
        QVERIFY(differences[0]["values"] == Json::array({"[1, 2]", "[1, 3]"}));
        QCOMPARE(differences[1]["key"].get<std::string>(), "copy.sizes");
        QVERIFY(differences[1]["values"] == Json::array({"[1, 2]", nullptr}));
    }

    void refusesLogsPastTheLimits() {
        const TempFolder folder;
        std::string aliases = "a0: &a0 [x, y]\n";
        for (int level = 1; level < 60; ++level)
            aliases += QString("a%1: &a%1 [*a%2, *a%2]\n").arg(level).arg(level - 1).toStdString();
        folder.write("metrics.csv", "step,loss\n0,1\n");
        for (const std::string& text : {aliases, std::string(100000, '[')}) {
            folder.write("hparams.yaml", text);
            QVERIFY_CONTAINS(timelineOf(folder.path())["warnings"].dump(), "limit");
        }
        folder.write("metrics.csv", "step" + std::string(20000, ',') + '\n');
        QVERIFY_CONTAINS(runCli({"timeline", folder.path()}).errors, "metrics in a log");
    }

    void namesTheOptimizersStates() {
        const Json report = jsonOf({"inspect", fixture("runs/trainer/checkpoint-12/optimizer.pt"), "--stats"});
        const Json peer = expected("trainer")["second_moments"];
        std::size_t matched = 0;
        for (const Json& tensor : report["tensors"]) {
            const std::string path = tensor["path"];
            if (!path.ends_with(".exp_avg_sq"))
                continue;
            const std::string name = path.substr(0, path.find(" #")).substr(std::string("state.").size());
            QVERIFY2(std::abs(tensor["stats"]["sum"].get<double>() / peer.at(name).get<double>() - 1) < 1e-5,
                     path.c_str());
            ++matched;
        }
        QCOMPARE(matched, peer.size());
    }

    void namesNoStateThatIsUncertain() {
        const TempFolder folder;
        const fs::path optimizer = copyOf(folder, "trainer/checkpoint-12") / "optimizer.pt";
        folder.write("run/config.json", R"({"model_type": "unheard-of"})");
        const std::string unknown = jsonOf({"inspect", optimizer}).dump();
        QVERIFY_CONTAINS(unknown, "state.model.layers.1.mlp.down_proj.weight #14.exp_avg");
        QVERIFY_CONTAINS(unknown, "state.1.exp_avg");
        QVERIFY(unknown.find("q_proj") == std::string::npos);

        save(modelOf({{"other.weight", counting({11, 4})}}), folder / "run/model.safetensors");
        const std::string misfit = jsonOf({"inspect", optimizer}).dump();
        QVERIFY_CONTAINS(misfit, "without names: it has");
        QVERIFY(misfit.find(" #") == std::string::npos);
    }
};

QTEST_GUILESS_MAIN(PeerRunsTest)
#include "peer_runs_test.moc"
