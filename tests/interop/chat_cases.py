"""Conversations and small templates of our own. Run as a script, it writes transformers' texts for tests/core."""

# A template is easier to read in one piece.
# ruff: noqa: E501

import json
import random
from pathlib import Path

import tokenizers
import transformers

FIXTURES = Path(__file__).parents[1] / "fixtures" / "chat"

FORECAST = {
    "name": "forecast",
    "description": 'Tells the "weather" <now> & later, in °C',
    "parameters": {
        "type": "object",
        "properties": {
            "town": {"type": "string", "description": "Such as Zürich"},
            "unit": {"type": "string", "enum": ["C", "F"], "description": "Of heat", "default": "C"},
            "days": {"type": "array", "items": {"type": "integer"}, "description": "From today"},
        },
        "required": ["town"],
    },
}
TOOLS = [{"type": "function", "function": FORECAST}]
ARGUMENTS = {"town": "Genève", "days": [0, 1], "exact": True, "margin": 0.5, "note": None}
CALL = {"id": "call00001", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
QUESTION = {"role": "user", "content": " Will it rain?\n"}
RULES = {"role": "system", "content": "Be brief. "}
TURNS = [QUESTION, {"role": "assistant", "content": "<think>\nWhere?\n</think>\n\nWhere?"}]
TURNS += [{"role": "user", "content": "In 東京 🌧, it's {{ said }}\r\n\t\\n"}]
CALLED = [QUESTION, {"role": "assistant", "content": "", "reasoning_content": "Ask.", "tool_calls": [CALL]}]
CALLED += [{"role": "tool", "name": "forecast", "tool_call_id": "call00001", "content": '{"rain": 0.8}'}]
CONVERSATIONS = {
    "question": {"messages": [QUESTION]},
    "turns": {"messages": [RULES, *TURNS], "enable_thinking": False},
    "finished": {"messages": TURNS[:2], "add_generation_prompt": False},
    "parts": {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}] * 2, "name": None}]},
    "tools": {"messages": [RULES, QUESTION], "tools": TOOLS, "enable_thinking": True},
    "called": {"messages": CALLED, "tools": TOOLS},
    "answered": {"messages": [RULES, *CALLED, {"role": "assistant", "content": "Yes."}, QUESTION], "tools": TOOLS},
}

# Each is rendered with the conversation "called". A row of expressions is printed as a list.
EXPRESSIONS = r"""
1 + 2 * 3 ** 2, -7 // 2, -7 % 3, 7 / 2, 2 ** -1, -2 ** 2, 2 ** 3 ** 2, 7.5 // 2, -7.5 % 2, true + true, 1_000
1e15, 1e16, 1e-4, 1e-5, 0.1 + 0.2, -0.0, 100.0, 1.5e300 * 1e300
1 < 2 < 3, 1 == 1.0, 'a' < 'b', [1, 2] < [1, 3], (1,) == [1], 2 not in [1], 'a' in {'a': 1}, not 1 == 2
0 or '', [] or 'x', 1 and none, 'a' if none else 'b', 1 ~ none ~ missing ~ [1], 'ab' * 2, [0] * 2 + [1]
'it\'s', "\"", '\'"', '\x00\u00e9\u200b\U0001f327\101\q', 'a' 'b', (), (1,), {1: 'a', 1.0: 'b', none: ()}
'héllo'[1], 'héllo'[-2:], 'héllo'[::-2], [1, 2, 3][5:], [1, 2, 3][:-5], [[1, 2]].0.1, 'héllo' | length
messages[9] is defined, messages[0].absent is undefined, {'items': 1}['items'], {'items': 1}.items is callable
none is none, missing is iterable, 'a' is sequence, {} is mapping, true is number, true is integer, 1.0 is float
3 is odd, 4 is divisibleby 2, 1 is in [1], 'a' is lower, 'A1' is upper, 1 is not sameas true, 2 is ge(2)
' a\u00a0b  c '.split(), 'a,b,,c'.split(',', 2), 'a b c'.rsplit(none, 1), 'aaa'.rsplit('aa'), 'a\r\nb\x85'.splitlines()
'xxaxx'.strip('x'), '\u2003a\x1f'.strip(), ' a '.lstrip(), 'éa'.lstrip('é'), 'ab'.removeprefix('a'), 'a=b'.partition('=')
'abc'.startswith(('x', 'a')), 'abc'.endswith('b', 0, 2), 'éaéa'.find('a', 2), 'éaéa'.rfind('é'), 'aaa'.count('aa')
'a'.endswith('', 2), 'a'.startswith('', 1), 'ab'.find('', 2, 1), 'ab'.count('', 3), 'abab'.find('a', -2)
'aXa'.replace('a', 'bb', 1), 'ab'.replace('', '-'), '-'.join('abc'), '-5'.zfill(4), 'a'.center(4, '*'), 'a'.ljust(3)
'straße ΟΔΟΣ'.upper(), 'ΟΔΟΣ'.lower(), "it's a-b".title(), "it's a-b" | title, 'ǆX' | capitalize, '²'.isdigit()
'%s %5.2f %-3d| %03d %x %r %%' % ('a', 3.14159, 1, 7, 255, 'b'), '%(a)s' % {'a': 1}, '%s-%s' | format(1, none), '%(a)s' | format(a=1)
'{} {!r} {{}}'.format(1, 'a'), '{1}{0}{n:>4}{x:.1f}{i:03d}'.format('a', 'b', n='c', x=0.25, i=5)
{'b': [1, none, true], 'a': 'é"\n<'} | tojson, {'b': {}, 'a': [1]} | tojson(indent=1, sort_keys=true)
'é🌧' | tojson(ensure_ascii=true), {1: 2.0} | tojson(separators=(',', ':')), [[]] | tojson(indent='\t')
['b', 'A', 'a'] | sort, [3, 1] | sort(reverse=true), {'b': 1, 'a': 2} | dictsort(by='value'), ['a', 'A', 'b'] | unique | list
messages | map(attribute='role') | list, messages | selectattr('name') | list | length, [0, 1, 2] | reject('odd') | list
messages | map(attribute='x.y', default=0) | list, ['a'] | map('upper') | first, [] | first is defined, [1, 2] | last
[1, 2] | sum, [1, 3] | max, ['B', 'a'] | min, 'ab' | reverse, [1, 2] | reverse | list, {'a': 1} | items | list
'12' | int, ' 1.9 ' | int, 'x' | int(5), '1e3' | float, 2.5 | round, 2.567 | round(2), 2.1 | round(0, 'ceil'), -3 | abs
missing | default('d'), '' | default('d', true), none | default('d'), none | string, 'a\n\nb' | indent(2), missing | trim
'<' | e, ('a' | safe) + '<', ('<' | safe) ~ '<', 'aa' | replace('a', 1), [1, none] | join(', '), missing | length
range(3) | list, range(5, 0, -2) | list, dict(a=1), dict([(1, 2)]), {'a': 1}.get('b', 2), {'a': 1}.values() | list
([] | select) is true, true if [] | select else false, 2 in [1, 2] | select, strftime_now('%Y') | length, tools | length
""".strip().splitlines()
TEMPLATES = [f"{{{{ [{row}] }}}}" for row in EXPRESSIONS] + [
    "a\n  {% if true %}\n  b\n  {% endif %}\n c {# note #}\n\t{# note #}\nd\n\n",
    "a \n {%- if true -%} \n b {%+ endif +%}\n  {{ 1 }}  {{- 2 -}}  \r\nc\rd",
    "{% raw %}\n{{ a }}{% if %}\n  {% endraw %}\nb{{ '}}' }}{{ {'a': {'b': 1}} }}",
    "{% set n = 0 %}{% for i in [1, 2] %}{{ n }}{% set n = n + i %}{{ n }}{% endfor %}{{ n }}",
    "{% set ns = namespace(n=0) %}{% for i in [1, 2] %}{% set ns.n = ns.n + i %}{% endfor %}{{ ns.n }}{{ ns.m }}",
    "{% for i in [1] %}{{ tools is defined }}{% endfor %}{% set tools = 1 %}",
    "{% if false %}{% set tools = 1 %}{% endif %}{{ tools | length }}{% set messages = messages[1:] %}{{ messages | length }}",
    "{% for a, (b, c) in [(1, 'xy')] %}{{ a, b, c }}{% endfor %}{% set a, b = 1, 2 %}{{ b }}",
    "{% for i in range(6) if i is odd %}{{ loop.index, loop.revindex0, loop.last, loop.previtem, loop.nextitem }}{% endfor %}",
    "{% for i in 'aab' %}{{ loop.changed(i) }}{% for j in [] %}{% else %}{{ loop.index }}{% endfor %}{% endfor %}",
    "{% for i in range(5) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{{ i }}{% endfor %}",
    "{% set kept = [1, 2] | select %}{{ kept | list }}{{ kept | list }}",
    "{% macro f(a, b=a + 1) %}{{ a, b, varargs, kwargs }}{% endmacro %}{{ f(1) }}{{ f(*[1, 2, 3], **{'c': 4}) }}",
    "{% macro f(n) %}{{ n ~ late }}{{ f(n - 1) if n }}{% endmacro %}{% set late = '!' %}{{ f(2) | length }}",
    "{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(n) f() %}{{ n + 1 }}{% endcall %}",
    "{% set a | trim %} x {% endset %}{{ a }}{% filter upper %}b{% endfilter %}{% with a = 2 %}{{ a }}{% endwith %}{{ a }}",
    # Jinja refuses these.
    "{{ missing.a }}",
    "{{ 'a' + 1 }}",
    "{{ 'a' + missing }}",
    "{{ 1 // 0 }}",
    "{{ messages.append(1) }}",
    "{{ messages[0].update({}) }}",
    "{{ ''.__class__.__mro__ }}",
    "{{ missing | tojson }}",
    "{{ [1] | select | length }}",
    "{% for i in none %}{% endfor %}",
    "{% set a, b = [1] %}",
    "{% set messages.a = 1 %}",
    "{% macro f() %}{% endmacro %}{{ f(1) }}",
    "{% break %}",
    "{% if true %}",
    "{{ 1 + }}",
    "{% include 'other.jinja' %}",
]


def byte_tokenizer():
    """A token for each byte, and then <s> and </s>."""
    bytes_ = tokenizers.pre_tokenizers.ByteLevel
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(sorted(bytes_.alphabet()))}, []))
    inner.pre_tokenizer = bytes_(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", eos_token="</s>")


def rendered(tokenizer, template, conversation):
    """transformers' text, or None where it refuses."""
    settings = {"add_generation_prompt": True} | conversation
    try:
        return tokenizer.apply_chat_template(
            settings.pop("messages"), chat_template=template, tokenize=False, **settings
        )
    except Exception:  # A template can raise any of Python's.
        return None


# Rules of a grammar, in which a capital after $ stands for another rule.
GRAMMAR = {
    "I": "0 ¦ 1 ¦ 2 ¦ -1 ¦ -3 ¦ 7 ¦ none",
    "N": "0 ¦ 1 ¦ 2 ¦ -1 ¦ 7 ¦ 2.5 ¦ true ¦ ($N + $N) ¦ ($N // $N) ¦ ($N % $N) ¦ $N * $N ¦ ($L | length) ¦ $S.find($S) "
    "¦ $S.count($S) ¦ ($V | int) ¦ ($N | round) ¦ ns.n",
    "S": "'' ¦ 'a' ¦ ' a é\\n' ¦ \"it's <B>\" ¦ '1,2' ¦ ($S + $S) ¦ ($V ~ $V) ¦ $S[$I:$I] ¦ $S[::$I] ¦ $S.strip($S) "
    "¦ ($V | trim) ¦ ($V | tojson) ¦ ($V | string) ¦ ($S | title) ¦ ($S | safe) ¦ ($L | join($S)) ¦ $S.replace($S, $S) "
    "¦ ($S | indent($N)) ¦ ($V | replace($S, $V)) ¦ '{}'.format($V) ¦ ('%s' % $V) ¦ f($V) ¦ $S.title() ¦ ($V | upper)",
    "L": "[] ¦ [$V, $V] ¦ ($V, $V) ¦ $S.split($S) ¦ $S.rsplit(none, $N) ¦ $L[$I:] ¦ ($V | list) ¦ ($L + $L) ¦ ($L | sort) "
    "¦ ($L | select | list) ¦ ($L | reject('eq', $V) | list) ¦ ($L | map('string') | list) ¦ ($D | items | list) "
    "¦ ($D | dictsort) ¦ ($L | unique | list) ¦ ($L | reverse | list) ¦ $S.partition($S) ¦ $S.splitlines()",
    "D": "{} ¦ {'a': $V} ¦ {$S: $V, $N: $V} ¦ messages[0] ¦ dict(a=$V)",
    "B": "$V == $V ¦ $V < $V ¦ $V in $V ¦ not $V ¦ $V is string ¦ $V is defined ¦ $V is iterable ¦ $V is sequence "
    "¦ $V is mapping ¦ $V is number ¦ $V is none ¦ $B and $B ¦ $S.startswith($S) ¦ $S.endswith($S, $N) ¦ $V",
    "V": "$N ¦ $S ¦ $L ¦ $D ¦ ($B) ¦ none ¦ a ¦ b ¦ $V[$N] ¦ $D.a ¦ $D.get($S) ¦ ($V or $V) ¦ ($V if $B) ¦ ($L | first) "
    "¦ ($V | default($V, $N)) ¦ ($V if $B else $V) ¦ ($L | max) ¦ ($V | last)",
    "W": " ¦ ¦ - ¦ +",
    "X": "x ¦ \n ¦ \n\t ¦ \ty\n\n ¦ {#$W note $W#}",
    "T": "$X ¦ $X{{$W $V }}$X ¦ {{ $V -}}$X ¦ $T$T ¦ $T$T$T ¦ {%$W set a = $V $W%} ¦ {% set b %}$T{% endset %} ¦ {{ a }}{{ b }} "
    "¦ {% set ns.n = $N %} ¦ $X{%$W if $B $W%}$T{% else $W%}$T{%$W endif %}$X ¦ {% with b = $V %}$T{% endwith %} "
    "¦ {% for a in $L if $B %}$T{{ loop.last }}{% else %}$T{% endfor %} ¦ {% macro f(b) %}$T{% endmacro %}{{ f($V) }} "
    "¦ {% for b in $V %}$T{% if $B %}{% break %}{% endif %}$T{% endfor %}",
}


def random_template(seed):
    choose = random.Random(seed).choice

    def expanded(text, depth):
        first, *parts = text.split("$")
        for part in parts:
            forms = [form.strip(" ") for form in GRAMMAR[part[0]].split("¦")]
            first += expanded(choose(forms if depth > 0 else [f for f in forms if "$" not in f] or forms), depth - 1)
            first += part[1:]
        return first

    return expanded("{% set ns = namespace(n=1) %}{% macro f(a) %}({{ a }}){% endmacro %}$T$T", 2 + seed % 3)


def goldens():
    tokenizer = byte_tokenizer()
    cases = [{"template": template, "conversation": "called"} for template in TEMPLATES]
    cases += [{"file": file, "conversation": name} for file in ("turns.jinja", "tools.jinja") for name in CONVERSATIONS]
    for case in cases:
        template = case.get("template") or (FIXTURES / case["file"]).read_text()
        case["text"] = rendered(tokenizer, template, CONVERSATIONS[case["conversation"]])
    rows = ",\n".join(json.dumps(case) for case in cases)
    return f'{{"conversations": {json.dumps(CONVERSATIONS)},\n"cases": [\n{rows}\n]}}\n'


if __name__ == "__main__":
    (FIXTURES / "goldens.json").write_text(goldens())
