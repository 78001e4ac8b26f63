[ "$1" = --version ] && { cat "$LAB/version"; exit; }
prompt=$(cat)
case $prompt in "Reply with exactly: OK") role=probe ;; *) role=agent ;; esac
echo "$role" >> "$LAB/calls"
skilled=; [ -d .agents/skills ] && skilled=yes
say() { if [ "$FORMAT" = events ]; then printf '{"type":"message","text":"%s"}\n' "$1"; else echo "$1"; fi; }
[ -f "$LAB/$role.sh" ] && . "$LAB/$role.sh"
if [ $role = probe ]; then say OK; elif [ "$skilled" ]; then say "GOOD answer"; else say "plain answer"; fi
