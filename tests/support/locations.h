#pragma once

#include <filesystem>
#include <string>

namespace ember::test {

/// A file of the repository.
std::filesystem::path sourceFile(const std::string& relative);
/// A file below tests/fixtures.
std::filesystem::path fixture(const std::string& relative);
std::filesystem::path program(const std::string& name);

/// A file of the corpus of real models, which is not part of the repository. EMBERSCOPE_CORPUS names its folder;
/// the default is ../shared/corpus.
std::filesystem::path corpusFile(const std::string& relative);
bool hasCorpus();

}  // namespace ember::test

#define SKIP_WITHOUT_CORPUS()                                                                                          \
    do {                                                                                                               \
        if (!ember::test::hasCorpus())                                                                                 \
            QSKIP("the corpus of real models is absent; set EMBERSCOPE_CORPUS");                                       \
    } while (false)
