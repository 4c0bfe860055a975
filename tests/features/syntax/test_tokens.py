import pytest

from gazeload_features.syntax.tokens import tokens_of

# For each language, a text and some of its tokens by their kind.
EXAMPLES = {
    "java": (
        'class A { void f(String größe) { int n = g(2, "a b") + 1; } } // note',
        {
            "keyword": ["class"],
            "type": ["String", "int"],
            "identifier": ["größe"],
            "literal": ["2", '"a b"'],
            "operator": ["+"],
            "punctuation": ["("],
            "comment": ["// note"],
        },
    ),
    "python": (
        'def f(x: int):\n    """One.\n\n    Two."""\n    return x not in (2, None) and \'s\'\n',
        {
            "keyword": ["return"],
            "type": ["int"],
            "literal": ["None", "'s'"],
            "operator": ["and"],
            "punctuation": [","],
            "comment": ['"""One.', 'Two."""'],
        },
    ),
    "c": (
        "unsigned int *p = &q[0x1F];",
        {"type": ["int"], "punctuation": ["*"], "operator": ["&"], "literal": ["0x1F"]},
    ),
    "cpp": (
        "std::vector<int> v; bool b = a < 2.5;",
        {"type": ["vector"], "punctuation": [">"], "literal": ["2.5"]},
    ),
    "javascript": (
        "const f = x => x === null;",
        {"keyword": ["const"], "operator": ["==="], "literal": ["null"]},
    ),
    "c_sharp": (
        'class A { string s = "x"; }',
        {"type": ["string"], "literal": ['"x"'], "identifier": ["s"]},
    ),
}


@pytest.mark.parametrize("language", EXAMPLES)
def test_tokens_are_the_parsers_and_stand_where_they_say(language):
    text, expected = EXAMPLES[language]
    tokens = tokens_of(text, language)

    kinds = dict(zip(tokens["token"], tokens["kind"], strict=True))
    for kind, spellings in expected.items():
        assert [kinds[spelling] for spelling in spellings] == [kind] * len(spellings)

    assert "".join("".join(tokens["token"]).split()) == "".join(text.split())
    lines = text.split("\n")
    for token in tokens.itertuples():
        assert lines[token.line - 1].startswith(token.token, token.column - 1)
