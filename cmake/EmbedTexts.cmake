# Writes the files that LIST names into OUTPUT, as the function FUNCTION of the header HEADER. It gives the name and the
# text of each.
file(READ ${LIST} files)
set(texts "")
foreach(file IN LISTS files)
    file(READ ${file} text)
    get_filename_component(name ${file} NAME)
    string(APPEND texts "        {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"${HEADER}\"

std::vector<std::pair<std::string_view, std::string_view>> ${FUNCTION}() {
    return {
${texts}    };
}
")
