// core/hub against a mock Hub on loopback.

#include "core/base/platform/file_system.h"
#include "core/hub/listing.h"
#include "core/hub/repository.h"
#include "tests/mock_hub/mock_hub.h"
#include "tests/support/support.h"
#include "tests/support/systems.h"

#include <QRegularExpression>
#include <fmt/format.h>

#include <fstream>
#include <future>
#include <random>
#include <set>

using namespace ember;
using namespace ember::test;
using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

using Request = const MockHub::Request&;
using Reply = MockHub::Reply;

const std::string weightsName = "model.safetensors";
const std::string oddName = onWindows() ? "onnx/größe #1%.onnx" : "onnx/größe #1?.onnx";
const std::string token = "hf_secret";

std::string noise(std::size_t size, unsigned seed) {
    std::minstd_rand random(seed);
    std::string bytes(size, '\0');
    for (char& byte : bytes)
        byte = static_cast<char>(random());
    return bytes;
}

Error errorOf(const std::function<void()>& work) {
    const Result<> outcome = attempt(work);
    return outcome ? Error{.cause = "it succeeded"} : outcome.error();
}

Reply refusal(int status, const std::string& code = {}) {
    return {.status = status, .headers = {{"x-error-code", code}}};
}

/// Work on another thread, which is cancelled at the latest when this ends.
struct Background {
    explicit Background(const std::function<void(Progress&)>& work)
        : outcome(std::async(std::launch::async, [this, work] { return errorOf([&] { work(progress); }); })) {}
    ~Background() { progress.cancel(); }

    bool says(const std::string& words) const { return progress.task().find(words) != std::string::npos; }
    ErrorCode cancel() {
        progress.cancel();
        return outcome.get().code;
    }

    Progress progress;
    std::future<Error> outcome;
};

}  // namespace

class HubClientTest : public QObject {
    Q_OBJECT

    const std::string m_weights = noise(400'000, 1);
    std::optional<TempFolder> m_folder;
    std::optional<MockHub> m_hub;
    Progress m_progress;

    hub::Repository open(const std::string& ending = {}) {
        hub::Settings settings = hub::Settings::current();
        settings.firstWait = 1ms;
        return {hub::parseAddress(m_hub->address() + ending), m_progress, settings};
    }
    std::string read(const hub::Repository& repository, std::uint64_t offset, std::size_t size,
                     const std::string& path = weightsName) {
        std::string bytes(size, '\0');
        repository.read(repository.file(path), offset, std::as_writable_bytes(std::span(bytes)), m_progress);
        return bytes;
    }
    std::string download(const hub::Repository& repository, const std::string& path = weightsName) {
        return readFile(repository.download(repository.file(path), m_progress));
    }
    Error errorOfOpening(const std::string& ending = {}) {
        return errorOf([&] { open(ending); });
    }
    Error errorOfDownload() {
        return errorOf([&] { download(open()); });
    }
    int requestsWith(const std::string& part) const {
        int count = 0;
        for (Request request : m_hub->requests())
            count += request.target.find(part) != std::string::npos ? 1 : 0;
        return count;
    }
    /// Changes the next replies that hold the weights.
    void spoilWeights(int times, const std::function<void(Reply&)>& spoil) {
        m_hub->setFault([=](Request request, Reply& reply) mutable {
            if (request.file == weightsName && times-- > 0)
                spoil(reply);
        });
    }
    void answerAllWith(const Reply& answer) {
        m_hub->setFault([=](Request, Reply& reply) { reply = answer; });
    }
    void stallWeights() {
        spoilWeights(1, [](Reply& reply) {
            reply.cutAfter = 100'000;
            reply.stalls = true;
        });
    }
    fs::path inCache(const std::string& path) const { return m_hub->cache() / "models--owner--model" / path; }

private slots:
    void init() {
        m_folder.emplace();
        m_folder->write(weightsName, m_weights);
        m_folder->write("config.json", "hello\n");
        m_folder->write("copy.json", "hello\n");
        m_folder->write("empty", "");
        fs::create_directory(*m_folder / "onnx");
        m_folder->write(oddName, "abc");
        m_hub.emplace(m_folder->path());
    }
    void cleanup() {
        const std::string damage = m_hub->cacheDamage();
        m_hub.reset();
        QCOMPARE(damage, "");
    }

    void addressesAreRead() {
        const std::vector<std::pair<std::string, hub::Address>> cases = {
            {"hf://o/n", {"o/n"}},
            {"hf://models/o/n/", {"o/n"}},
            {"hf://gpt2", {"gpt2"}},
            {"hf://gpt2@main/config.json", {"gpt2", "config.json"}},
            {"hf://o/n/a/b.gguf@v1", {"o/n", "a/b.gguf", "v1"}},
            {"hf://o/n@v1/a/b.gguf", {"o/n", "a/b.gguf", "v1"}},
            {"hf://o/n/a@refs/pr/3", {"o/n", "a", "refs/pr/3"}},
            {"hf://o/n@refs/pr/3/a", {"o/n", "a", "refs/pr/3"}},
            {"hf://o/n@fix%2Fx", {"o/n", "", "fix/x"}},
            {"hf://o/n@main/a@2x.bin", {"o/n", "a@2x.bin"}},
            {"\u00a0 \"Owner/n-1.5B\"\r\n", {"Owner/n-1.5B"}},
            {"o/n@v1", {"o/n", "", "v1"}},
            {"https://huggingface.co/o/n?library=transformers#use", {"o/n"}},
            {"HTTPS://HF.co/o/n.git", {"o/n"}},
            {"huggingface.co/o/n/tree/v1/onnx/", {"o/n", "onnx", "v1"}},
            {"https://huggingface.co/gpt2/blob/main/a b.bin", {"gpt2", "a b.bin"}},
            {"https://huggingface.co/o/tree/tree/main", {"o/tree"}},
            {"https://hf.co/o/n/resolve/refs%2Fpr%2F1/a%2Bb.gguf?download=true", {"o/n", "a+b.gguf", "refs/pr/1"}},
            {"https://huggingface.co/o/n/discussions/7/files", {"o/n", "", "refs/pr/7"}},
            {"http://localhost:81/mirror/o/n/blob/main/a", {"o/n", "a"}},
        };
        for (const auto& [text, address] : cases) {
            QVERIFY2(hub::parsePasted(text, "http://localhost:81/mirror") == address, text.c_str());
            QVERIFY2(hub::parseAddress(address.text()) == address, text.c_str());
        }
        for (const char* text : {"", "model.gguf", "./a/b", "/a/b", "a/b/c", "two words/n", "http://localhost:82/o/n"})
            QVERIFY2(!hub::parsePasted(text, "http://localhost:81"), text);
    }

    void badAddressesAreRefused() {
        const std::vector<std::pair<std::string, std::string>> cases = {
            {"hf://", "names no model"},
            {"hf://datasets/o/n", "datasets cannot be opened"},
            {"https://huggingface.co/spaces/o/n", "spaces cannot be opened"},
            {"https://huggingface.co/docs/hub", "is no model"},
            {"https://huggingface.co/o/n/settings", "neither to a model"},
            {"hf://o/a--b", "cannot be a name"},
            {"hf://o/n/../x", "no path inside"},
            {"hf://o/n/C:/x", "no path inside"},
            {"hf://o/n@..%2Fx", "no branch"},
            {"hf://o/n@", "no branch"},
        };
        for (const auto& row : cases)
            QVERIFY_CONTAINS(errorOf([&] { hub::parsePasted(row.first, ""); }).cause, row.second);
    }

    void settingsFollowTheEnvironment() {
        const TempFolder home;
        for (const char* variable : {"HOME", "USERPROFILE"})
            m_hub->setVariable(variable, home.path());
        m_hub->setVariable("HF_HOME", "");
        m_hub->setVariable("XDG_CACHE_HOME", "");
        QCOMPARE(hub::Settings::current().cache, home / ".cache/huggingface/hub");
        m_hub->setVariable("XDG_CACHE_HOME", "~/x");
        QCOMPARE(hub::Settings::current().cache, home / "x/huggingface/hub");
        m_hub->setVariable("HF_HOME", "${HOME}");
        QCOMPARE(hub::Settings::current().cache, home / "hub");
        m_hub->setVariable("HF_HUB_CACHE", "$HOME/$NO_SUCH_NAME$");
        QCOMPARE(hub::Settings::current().cache, home / "$NO_SUCH_NAME$");

        home.write("token", "\ufeff first\r\n");
        QCOMPARE(hub::Settings::current().token, "first");
        m_hub->setVariable("HF_TOKEN_PATH", home.write("other", "second"));
        QCOMPARE(hub::Settings::current().token, "second");
        m_hub->setVariable("HF_TOKEN", "third");
        QCOMPARE(hub::Settings::current().token, "third");
        m_hub->setVariable("HF_TOKEN", "export " + token);
        QCOMPARE(errorOfOpening().cause, "the token in HF_TOKEN has characters that no token has");
        m_hub->setVariable("HF_HUB_DISABLE_IMPLICIT_TOKEN", "yes");
        QCOMPARE(hub::Settings::current().token, "");

        m_hub->setVariable("TRANSFORMERS_OFFLINE", "True");
        QCOMPARE(hub::Settings::current().offlineBy, "TRANSFORMERS_OFFLINE");
        m_hub->setVariable("HF_HUB_OFFLINE", "0");
        QCOMPARE(hub::Settings::current().offlineBy, "");
        m_hub->setVariable("HF_ENDPOINT", m_hub->endpoint() + "//");
        QCOMPARE(hub::currentEndpoint(), m_hub->endpoint());
        m_hub->setVariable("HF_HUB_ETAG_TIMEOUT", "1.5");
        QVERIFY_CONTAINS(errorOfOpening().cause, "HF_HUB_ETAG_TIMEOUT");
    }

    void openingListsEveryPageAndFetchesNothing() {
        const auto repository = open();
        QCOMPARE(repository.commit(), m_hub->commit());
        QCOMPARE(repository.files().size(), 5U);
        QCOMPARE(requestsWith("/tree/"), 2);
        QCOMPARE(repository.missingBytes(repository.files()), m_weights.size() + 6 + 3);
        QCOMPARE(m_hub->bytesServed(), 0U);
        QVERIFY(!fs::exists(m_hub->cache()));
    }

    void rangesReuseTheRedirectAndTheConnections() {
        const auto repository = open();
        for (const std::uint64_t offset : {0, 399'000, 1234})
            QCOMPARE(read(repository, offset, 1000), m_weights.substr(offset, 1000));
        QCOMPARE(requestsWith("/resolve/"), 1);
        QCOMPARE(m_hub->connections(), 2U);
        QCOMPARE(m_hub->bytesServed(), 3000U);
        QVERIFY(repository.bytesTransferred() > 3000 && repository.bytesTransferred() < 6000);
        QCOMPARE(errorOf([&] { read(repository, 399'999, 2); }).code, ErrorCode::Truncated);

        spoilWeights(1, [](Reply& reply) { reply = refusal(403); });  // the signature expires
        QCOMPARE(read(repository, 5, 5), m_weights.substr(5, 5));
        QCOMPARE(requestsWith("/resolve/"), 2);
    }

    void downloadsFillTheSharedCache() {
        const auto repository = open();
        repository.download(repository.files(), m_progress);
        QCOMPARE(m_progress.fraction(), 1.0);
        QCOMPARE(m_hub->bytesServed(), m_weights.size() + 6 + 3);
        // As `git hash-object` and `sha256sum` give them.
        const std::map<std::string, std::string> links{
            {"copy.json", "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a"},
            {oddName, "../../../blobs/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}};
        for (const auto& [name, blob] : links) {
            const fs::path link = repository.snapshotFolder() / name;
            QVERIFY(isSameFile(link, link.parent_path() / blob));
            // Wine makes hard links.
            QVERIFY(onWindows() || linkTarget(link) == blob);
        }
        QCOMPARE(readFile(inCache("refs/main")), m_hub->commit());

        const int requests = requestsWith("/resolve/");
        QCOMPARE(read(open(), 7, 9), m_weights.substr(7, 9));
        QCOMPARE(download(open(), "empty"), "");
        QCOMPARE(requestsWith("/resolve/"), requests);

        fs::resize_file(repository.snapshotFolder() / weightsName, 10);
        QVERIFY(download(open()) == m_weights);
    }

    void theCacheWorksWithoutSymbolicLinks() {
        m_hub->setVariable("HF_HUB_DISABLE_SYMLINKS", "1");
        QVERIFY(download(open()) == m_weights);
        QVERIFY(!fs::is_symlink(open().snapshotFolder() / weightsName));
    }

    void anOpeningKeepsItsCommit() {
        const auto old = open();
        m_folder->write(weightsName, "new");
        m_hub->publish();
        m_hub->publish("refs/pr/1");
        QCOMPARE(download(open()), "new");
        QCOMPARE(download(open("@refs/pr/1")), "new");
        QVERIFY(download(old) == m_weights);
        QVERIFY(download(open("@" + old.commit())) == m_weights);
        QCOMPARE(readFile(inCache("refs/main")), m_hub->commit());
    }

    void aNewCommitKeepsWhatDidNotChange() {
        download(open());
        m_folder->write("config.json", "new");
        m_hub->publish();
        QCOMPARE(download(open(), "config.json"), "new");
        QVERIFY(readFile(inCache("snapshots/" + m_hub->commit()) / weightsName) == m_weights);
        QCOMPARE(m_hub->bytesServed(), m_weights.size() + 3);
    }

    void ignoredRangesGiveTheRightBytes() {
        m_hub->ignoreRanges();
        const auto repository = open();
        QCOMPARE(read(repository, 0, 8), m_weights.substr(0, 8));
        QCOMPARE(read(repository, 300'000, 50), m_weights.substr(300'000, 50));
        spoilWeights(1, [](Reply& reply) { reply.cutAfter = 1000; });
        QVERIFY(download(repository) == m_weights);
    }

    void hugeFilesAreNotFetchedUnasked() {
        const auto repository = open();
        hub::RemoteFile huge = repository.file(weightsName);
        huge.size = std::uint64_t{1} << 60;
        m_hub->ignoreRanges();
        m_hub->setFault([&](Request request, Reply& reply) {
            reply.headers[request.toStorage ? "content-length" : "x-linked-size"] = std::to_string(huge.size);
        });
        std::byte byte{};
        QVERIFY_CONTAINS(errorOf([&] { repository.read(huge, 1 << 30, {&byte, 1}, m_progress); }).cause,
                         "only whole files");
        QCOMPARE(requestsWith("/stored/"), 1);
        QVERIFY_CONTAINS(errorOf([&] { repository.download(huge, m_progress); }).cause, "are free");
        QCOMPARE(requestsWith("/stored/"), 1);
    }

    void aFileThatChangesIsNoticed() {
        const std::vector<std::pair<std::string, std::string>> changes = {
            {"x-linked-etag", std::string(64, 'a')},
            {"x-linked-size", "7"},
            {"x-repo-commit", std::string(40, 'a')},
            {"content-range", "bytes 0-7/400001"},
        };
        for (const auto& change : changes) {
            m_hub->setFault([&](Request, Reply& reply) { reply.headers[change.first] = change.second; });
            QCOMPARE(errorOf([&] { read(open(), 0, 8); }).code, ErrorCode::FileChanged);
        }
        m_hub->setFault({});
        const auto repository = open();
        read(repository, 0, 8);
        m_hub->setFault([](Request, Reply& reply) { reply.headers["etag"] = std::string(40, 'b'); });
        QCOMPARE(errorOf([&] { read(repository, 8, 8); }).code, ErrorCode::FileChanged);
        QCOMPARE(errorOf([&] { download(repository); }).code, ErrorCode::FileChanged);
        QCOMPARE(errorOf([&] { read(repository, 0, 2, "config.json"); }).code, ErrorCode::FileChanged);

        spoilWeights(1, [](Reply& reply) { reply.headers["content-range"] = "bytes 9-16/400000"; });
        QVERIFY_CONTAINS(errorOf([&] { read(repository, 8, 8); }).cause, "other bytes");
    }

    void wrongBytesNeverEnterTheCache() {
        m_hub->setFault([](Request request, Reply& reply) {
            if (!request.file.empty())
                reply.body[0] ^= 1;
        });
        QCOMPARE(errorOfDownload().code, ErrorCode::Corrupt);
        QCOMPARE(errorOf([&] { download(open(), "config.json"); }).code, ErrorCode::Corrupt);
        QCOMPARE(errorOf([&] { read(open(), 0, 6, "config.json"); }).code, ErrorCode::Corrupt);
        QVERIFY(fs::is_empty(inCache("blobs")));
    }

    void cutTransfersResume() {
        // More cuts than retries, since each try gets somewhere.
        spoilWeights(6, [](Reply& reply) { reply.cutAfter = 66'000; });
        QVERIFY(read(open(), 1, 399'999) == m_weights.substr(1));
        QCOMPARE(m_hub->bytesServed(), 399'999U);

        spoilWeights(99, [](Reply& reply) { reply.cutAfter = 1000; });
        QVERIFY_CONTAINS(errorOfDownload().cause, "was cut");
        const auto repository = open();
        QVERIFY(!repository.cached(repository.file(weightsName)));
        QCOMPARE(repository.missingBytes({&repository.file(weightsName), 1}), 394'000U);
        m_hub->setFault({});
        QVERIFY(download(repository) == m_weights);
        QCOMPARE(m_hub->requests().back().headers["range"], "bytes=6000-399999");
    }

    void aWrongPartIsStartedAgain() {
        for (const std::size_t size : {1000, 400'000, 400'001}) {
            const auto repository = open();
            fs::remove_all(m_hub->cache());
            fs::create_directories(inCache("blobs"));
            std::ofstream(inCache("blobs/" + repository.file(weightsName).hash + ".incomplete"), std::ios::binary)
                << noise(size, 2);
            QVERIFY(download(repository) == m_weights);
        }
    }

    void aSilentServerIsAskedAgain() {
        m_hub->setVariable("HF_HUB_DOWNLOAD_TIMEOUT", "1");
        stallWeights();
        QVERIFY(download(open()) == m_weights);
    }

    void busyServersAreRetriedWithinBounds() {
        int count = 0;
        m_hub->setFault([&](Request, Reply& reply) {
            if (++count % 3 != 0 && reply.status != 302)
                reply = refusal(count % 2 == 0 ? 429 : 503);
        });
        const auto repository = open();
        m_progress.begin("Reading", 400);
        m_progress.reach(100);
        QCOMPARE(read(repository, 3, 4), m_weights.substr(3, 4));
        m_progress.advance(100);
        QCOMPARE(m_progress.task(), "Reading");
        QCOMPARE(m_progress.fraction(), 0.5);

        const int before = requestsWith("/");
        answerAllWith(refusal(429));
        QVERIFY_CONTAINS(errorOfOpening().message(), "rate limit is reached. Try again later.");
        QCOMPARE(requestsWith("/"), before + 6);
        answerAllWith({.status = 429, .headers = {{"retry-after", "Fri, 31 Dec 2100 00:00:00 GMT"}}});
        QVERIFY_CONTAINS(errorOfOpening().cause, "rate limit");
        QCOMPARE(requestsWith("/"), before + 7);
    }

    void waitsAreAsLongAsAskedAndCanBeCancelled() {
        for (const Reply& reply : {Reply{.status = 429, .headers = {{"ratelimit", R"("api";r=0;t=280)"}}},
                                   Reply{.status = 503, .headers = {{"retry-after", "280"}}}}) {
            answerAllWith(reply);
            Background opening([](Progress& progress) { const hub::Repository opened({"owner/model"}, progress); });
            QTRY_VERIFY(opening.says("waiting 281 s to try again"));
            QVERIFY(opening.says(reply.status == 429 ? "rate limit" : "HTTP 503"));
            QCOMPARE(opening.cancel(), ErrorCode::Cancelled);
        }
    }

    void twoDownloadsShareOneTransfer() {
        m_hub->setVariable("HF_HUB_DOWNLOAD_TIMEOUT", "999");
        stallWeights();
        const auto one = open();
        const auto other = open();
        Background first([&](Progress& progress) { one.download(one.file(weightsName), progress); });
        QTRY_VERIFY(first.progress.fraction() == 0.25);
        QVERIFY(first.says("Downloading 390.6 KiB of owner/model"));
        const auto again = [&](Progress& progress) { other.download(other.file(weightsName), progress); };
        Background second(again);
        Background third(again);
        Background fourth(again);
        QTRY_VERIFY(second.says("another download") && third.says("another download") &&
                    fourth.says("another download"));
        QCOMPARE(fourth.cancel(), ErrorCode::Cancelled);
        QCOMPARE(first.cancel(), ErrorCode::Cancelled);
        QCOMPARE(second.outcome.get().cause, "it succeeded");
        QCOMPARE(third.outcome.get().cause, "it succeeded");
        QCOMPARE(m_hub->bytesServed(), m_weights.size());
    }

    void refusalsSayWhatToDo() {
        QVERIFY_CONTAINS(errorOfOpening("2").message(), "no model owner/model2, or it is private. Check the name.");
        QVERIFY_CONTAINS(errorOfOpening("@v9").message(), "has no revision v9");
        QCOMPARE(errorOfOpening("/m.safetensors").message(), "hf://owner/model/m.safetensors: the repository has no "
                                                             "such file. Check the path. It has model.safetensors.");
        QCOMPARE(errorOfOpening("/onn").code, ErrorCode::NotFound);
        QCOMPARE(open("/onnx").address().path, "onnx");
        spoilWeights(1, [](Reply& reply) { reply = refusal(404); });
        QVERIFY_CONTAINS(errorOfDownload().cause, "HTTP 404");

        answerAllWith(refusal(404));
        QVERIFY_CONTAINS(errorOfOpening("@v9").cause, "with a revision v9");
        answerAllWith(refusal(401));
        QVERIFY_CONTAINS(errorOfOpening().remedy, "hf auth login");
        m_hub->setVariable("HF_TOKEN", token);
        QCOMPARE(errorOfOpening().cause, "the Hub does not accept the token in HF_TOKEN");
        answerAllWith({.body = "<html>Welcome to the hotel</html>"});
        QVERIFY_CONTAINS(errorOfOpening().cause, "not the Hub's");
    }

    void aGatedRepositoryListsButRefusesItsFiles() {
        const std::string hash = open().file(weightsName).hash;
        m_hub->setFault([&](Request request, Reply& reply) {
            if (request.target.find("/resolve/") != std::string::npos)
                reply = refusal(request.headers.contains("authorization") ? 403 : 401, "GatedRepo");
            else if (const std::size_t at = reply.body.find(hash); at != std::string::npos)
                reply.body.replace(at, hash.size(), hash.size(), '*');
        });
        QCOMPARE(errorOfDownload().cause, "owner/model is gated, and needs a token");
        m_hub->setVariable("HF_TOKEN", token);
        QVERIFY_CONTAINS(errorOfDownload().message(), "has no access. Ask for access");
    }

    void theTokenGoesOnlyToTheEndpoint() {
        m_hub->setVariable("HF_TOKEN", token);
        const std::string port = m_hub->endpoint().substr(m_hub->endpoint().rfind(':'));
        m_hub->setFault([&](Request request, Reply& reply) {
            if (reply.headers.contains("link"))
                reply.headers["link"].replace(1, m_hub->endpoint().size(), "http://localhost" + port);
            if (request.file == "config.json" && !request.target.ends_with("?moved"))
                reply = {.status = 307, .headers = {{"location", request.target + "?moved"}}};
        });
        const auto repository = open();
        repository.download(repository.files(), m_progress);
        std::map<std::string, std::set<std::string>> sent;
        for (auto request : m_hub->requests())
            sent[request.headers["host"]].insert(request.headers["authorization"]);
        QCOMPARE(sent.size(), 3U);
        for (const auto& [host, values] : sent)
            QVERIFY(values == std::set{host == "127.0.0.1" + port ? "Bearer " + token : ""});
        QCOMPARE(requestsWith("?moved"), 1);
    }

    void messagesKeepSecrets() {
        m_hub->setVariable("HF_TOKEN", token);
        spoilWeights(9, [](Reply& reply) { reply = refusal(403); });
        std::string messages = errorOfDownload().message();
        answerAllWith({.status = 403, .headers = {{"x-error-message", "no " + token}}});
        messages += errorOfOpening().message();
        m_hub->setVariable("HTTP_PROXY", "nonsense://me:secret@" + m_hub->storage().substr(7));
        messages += errorOfOpening().message();
        QVERIFY_CONTAINS(messages, "HTTP_PROXY");
        QVERIFY2(!QString::fromStdString(messages).contains(QRegularExpression("secret|signed")), messages.c_str());
    }

    void redirectsAndPagesAreBounded() {
        answerAllWith({.status = 302, .headers = {{"location", "/again"}}});
        QVERIFY_CONTAINS(errorOfOpening().cause, "redirects more than");
        answerAllWith({.status = 302, .headers = {{"location", "file://" + (*m_folder / "empty").string()}}});
        QVERIFY_CONTAINS(errorOfOpening().cause, "no http or https URL");
        answerAllWith({.headers = {{"link", "</again>; rel=next"}}, .body = "[]"});
        QVERIFY_CONTAINS(errorOfOpening("@" + m_hub->commit()).cause, "circle");
    }

    void namesFromTheServerStayInTheCache() {
        std::vector<hub::RemoteFile> files;
        for (const char* path : {"../a", "/a", "a/../../b", R"(..\\a)", "C:/a", "a/.. /b", R"(a\u0000b)", "", "fine"})
            hub::parseListingPage(fmt::format(R"([{{"type": "file", "size": 1, "oid": "../x", "path": "{}"}}])", path),
                                  files);
        QCOMPARE(files.size(), 1U);
        QCOMPARE(files[0].hash, "");
        answerAllWith({.body = R"({"sha": "../.."})"});
        QVERIFY_CONTAINS(errorOfOpening().cause, "names no commit");
    }

    void proxiesAreUsed() {
        m_hub->setVariable("HTTP_PROXY", "http://me:word@" + m_hub->storage().substr(7));
        QVERIFY(download(open()) == m_weights);
        QCOMPARE(requestsWith("http://"), requestsWith("/"));
        QCOMPARE(m_hub->requests().back().headers["proxy-authorization"], "Basic bWU6d29yZA==");
        m_hub->setVariable("no_proxy", "127.0.0.1");
        open();
        QVERIFY(m_hub->requests().back().target.starts_with("/api/"));
    }

    void offlineTheCacheServes() {
        m_hub->setVariable("HF_HUB_OFFLINE", "1");
        QCOMPARE(errorOfOpening().message(), "hf://owner/model: it is not in the cache, and HF_HUB_OFFLINE is set. "
                                             "Unset HF_HUB_OFFLINE to download it.");
        QCOMPARE(m_hub->connections(), 0U);
        m_hub->setVariable("HF_HUB_OFFLINE", "");
        QCOMPARE(open().offlineReason(), "");
        download(open());

        m_hub->setVariable("HF_HUB_OFFLINE", "1");
        const int requests = requestsWith("/");
        for (const std::size_t listed : {5, 1}) {
            const auto repository = open();
            QCOMPARE(repository.offlineReason(), "HF_HUB_OFFLINE is set");
            QCOMPARE(repository.files().size(), listed);
            QCOMPARE(read(repository, 9, 9), m_weights.substr(9, 9));
            QVERIFY_CONTAINS(errorOf([&] { download(repository, "config.json"); }).cause, "not in the cache");
            fs::remove_all(inCache("trees"));
        }
        QCOMPARE(requestsWith("/"), requests);
    }

    void withoutTheHubTheCacheServes() {
        download(open());
        const int requests = requestsWith("/");
        answerAllWith(refusal(503));
        QVERIFY_CONTAINS(open().offlineReason(), "HTTP 503");
        QCOMPARE(requestsWith("/"), requests + 1);

        // The mock speaks no TLS.
        m_hub->setVariable("HF_ENDPOINT", "https" + m_hub->endpoint().substr(4));
        m_hub->setVariable("HF_HUB_ETAG_TIMEOUT", "1");
        const auto repository = open();
        QVERIFY_CONTAINS(repository.offlineReason(), "cannot be reached");
        QVERIFY(download(repository) == m_weights);
    }
};

QTEST_GUILESS_MAIN(HubClientTest)
#include "hub_client_test.moc"
