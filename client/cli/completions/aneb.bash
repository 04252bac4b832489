# aneb itself knows its commands and options. When it offers nothing, file names are completed.
_aneb() {
    local words=() word IFS=$'\n'
    # Bash makes a word of each = and of what follows it.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
        [[ $word == = ]] || words+=("$word")
    done
    [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && words+=("")
    # shellcheck disable=SC2207  # A Mac's bash has no mapfile.
    COMPREPLY=($("${1/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null))
}
complete -o default -F _aneb aneb
