complete -c emberscope -l diff -d 'Compare two models'
complete -c emberscope -l new-window -d 'Open a new window, even if one is up'
complete -c emberscope -l help -d 'List the options'
complete -c emberscope -l version -d 'Print the version'
