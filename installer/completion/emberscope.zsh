#compdef emberscope
_arguments \
    '--diff[Compare two models]' \
    '--new-window[Open a new window, even if one is up]' \
    '--help[List the options]' \
    '--version[Print the version]' \
    '*:model:_files'
