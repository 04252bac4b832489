# aneb itself knows its commands and options. When it offers nothing, file names are completed.
# This must also work in bash 3.2, which a Mac has.
_aneb() {
    local words=() word place
    # Bash 4 makes a word of each = and of what follows it. Bash 3 leaves --NAME=VALUE whole.
    for ((place = 1; place <= COMP_CWORD; place++)); do
        word=${COMP_WORDS[place]}
        case $word in
        =) ((place < COMP_CWORD)) || words+=("") ;;
        --*=*) words+=("${word%%=*}" "${word#*=}") ;;
        *) words+=("$word") ;;
        esac
    done
    # shellcheck disable=SC2207  # No offer holds a space.
    COMPREPLY=($("${1/#\~/$HOME}" __complete "${words[@]}" 2>/dev/null))
}
complete -o default -F _aneb aneb
