# Writes the Rust files that LIST names into OUTPUT, as `libraryTexts()`.
file(READ ${LIST} files)
set(texts "")
foreach(file IN LISTS files)
    file(READ ${file} text)
    string(APPEND texts "        R\"embedded(${text})embedded\",\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"core/frontends/rust/language/library_texts.h\"

std::vector<std::string_view> ember::rust::language::libraryTexts() {
    return {
${texts}    };
}
")
