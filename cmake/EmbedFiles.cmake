# Writes OUTPUT, a source file that holds each of FILES (paths below ROOT), so the programs need no data folder.
set(entries "")
foreach(name IN LISTS FILES)
    file(READ ${ROOT}/${name} hex HEX)
    string(LENGTH "${hex}" digits)
    math(EXPR size "${digits} / 2")
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND entries "        {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"

std::span<const kvatlas::EmbeddedFile> kvatlas::embeddedFiles() {
    static constexpr EmbeddedFile files[] = {
${entries}    };
    return files;
}
")
