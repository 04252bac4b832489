# aneb itself knows its commands and options. When it offers nothing, file names are completed.
function __aneb_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    aneb __complete $words[2..-1] "$typed" 2>/dev/null | string match --entire ''
end

complete --command aneb --condition '__aneb_offers >/dev/null' --no-files --arguments '(__aneb_offers)'
