import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskweave.families.social.ngrams import ngrams, word_spans
from riskweave.families.social.noise import perturb
from riskweave.families.social.text import LINK, MENTION, NEAR, TAG, TEXT, clean, keys_of, mentions_of

ENGLISH = "Only ten minutes are left until the coin is named, so log in to the exchange and be ready to buy and hold"
CHINESE = "内部消息这只股票明天开盘必定涨停现在加入我们的会员群就能提前拿到代码名额有限先到先得"
BUCKETS = 1 << 18


def keys(text, kind):
    found = keys_of([text])
    return set(found.key[found.kind == kind].tolist())


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("\uff30\uff35\uff2d\uff30  Now\n", "pump now"),
        ("p\u200bu\u00adm\u0440 \u0421\u00d3IN", "pump coin"),
        ("Mooooon 🚀🚀🚀🚀 at 10000", "moon 🚀🚀 at 10000"),
        ("Join https://t.me/Abc?x=1 or ask @Big_Whale", "join § or ask @"),
        ("快看http://t.cn/zjx大涨 @股神 说的", "快看§大涨 @ 说的"),
        ("mail a@b.org", "mail a@b.org"),
        ("\u200b \ud800", ""),
    ],
)
def test_cleaning_undoes_disguises(text, cleaned):
    assert clean(text) == cleaned


def test_only_the_start_of_a_long_text_is_read():
    assert clean("ab" * 1_000_000) == "ab" * 1000
    assert len(clean("\ufdfa" * 5000)) <= 2000


def test_mentions_are_distinct_and_leave_out_addresses():
    assert mentions_of("@Ann hi @股神: a@b.org https://x.org/@bob @Ann") == ["Ann", "股神"]


def test_keys_never_change():
    assert keys_of([f"{ENGLISH} $BTC https://x.org/a @ann"]).key.tolist() == [
        1121612057060683076,
        1625292526652270815,
        1615940190334618870,
        1563493040247899882,
        1382081207396017402,
        2161735830099887670,
        2645769543390637756,
        3044825093183499030,
    ]


def test_keys_are_few_positive_and_distinct_between_kinds():
    crowded = ENGLISH + "".join(f" #tag{n} @tag{n} https://x.org/{n}" for n in range(20))
    found = keys_of(["", crowded, "ok", "https://x.org @ann"])
    assert found.row.tolist() == [1] * 12 + [2, 3, 3]
    assert found.kind.tolist() == [TEXT, *[NEAR] * 4, LINK, LINK, TAG, TAG, TAG, MENTION, MENTION, TEXT, LINK, MENTION]
    assert len(set(found.key.tolist())) == 15
    assert found.key.min() > 0 and found.key.max() < 2**62


def test_no_texts_give_empty_arrays():
    assert keys_of([]).key.dtype == keys_of([]).row.dtype == np.int64
    assert ngrams([], BUCKETS).indptr.tolist() == [0]


@pytest.mark.parametrize("text", [ENGLISH, CHINESE])
def test_near_copies_share_a_key_and_other_texts_do_not(text):
    edited = f"{text[:20]}!! {text[21:]} 🚀"
    assert keys(text, TEXT) != keys(edited, TEXT)
    assert keys(text, NEAR) & keys(edited, NEAR)
    assert not keys(text, NEAR) & keys(text[::-1], NEAR)


def test_spellings_of_one_link_or_tag_share_a_key():
    assert keys("(HTTPS://www.X.org/Ab/?utm_source=a#top).", LINK) == keys("http://x.org/Ab", LINK)
    assert keys("http://x.org/ab", LINK) != keys("http://x.org/Ab", LINK)
    assert keys("buy $btc", TAG) == keys("#BTC/usd", TAG) != set()
    assert keys("#今日关注#男子", TAG) == keys("看#今日关注#", TAG) != set()
    assert keys("costs $50, our #1, see http://x.org/#top", TAG) == set()


def test_ngrams_are_counted_once_a_bucket():
    grams = ngrams(["AB", "", "涨停涨", "ab"], BUCKETS)
    # " ab " has a, b, three pairs, two triples and itself. " 涨停涨 " has 涨 twice, 停, four pairs and two triples.
    assert grams.indptr.tolist() == [0, 8, 8, 16, 24]
    assert sorted(grams.counts[8:16].tolist()) == [1] * 7 + [2]
    assert (
        grams.indices[:8].tolist()
        == grams.indices[16:].tolist()
        == [22228, 176503, 178006, 34253, 61912, 137850, 258150, 139057]
    )


@pytest.mark.parametrize(
    ("text", "cue", "word"),
    [("Sooooo, the PU\u041cP starts at www.x.org", "pump", "PU\u041cP"), ("你好。明天涨停。再见", "涨停", "明天涨停")],
)
def test_evidence_names_the_word_as_written(text, cue, word):
    weights = np.zeros(BUCKETS)
    weights[ngrams([cue], BUCKETS).indices] = 1
    best = max(word_spans(text, weights), key=lambda span: span.share)
    assert best.word == text[best.start : best.end] == word


@settings(deadline=None, max_examples=50)
@given(st.text(max_size=60) | st.text("ab1 .@#涨🚀\u200b", max_size=60))
def test_word_shares_add_up_to_the_score(text):
    weights = np.random.default_rng(0).normal(size=64)
    grams = ngrams([text], 64)
    order = np.argsort(grams.indices)
    for values in (None, np.sqrt(grams.counts[order])):
        score = (grams.counts[order] if values is None else values) @ weights[grams.indices[order]]
        assert sum(span.share for span in word_spans(text, weights, values)) == pytest.approx(score, abs=1e-4)


def test_noise_damages_the_asked_share_of_words():
    words = ["profit", "signal", "target", "market", "invest"] * 20
    (noisy,) = perturb([" ".join(words)], 0.3, np.random.default_rng(0))
    assert sum(before != after for before, after in zip(words, noisy.split(), strict=True)) == 30


def test_noise_damages_chinese_by_character():
    (noisy,) = perturb([" ".join(CHINESE[:40])], 0.25, np.random.default_rng(0))
    assert sum(before != after for before, after in zip(CHINESE[:40], noisy.split(" "), strict=True)) == 10


def test_noise_repeats_with_its_seed_and_spares_links_and_names():
    texts = [ENGLISH, CHINESE, "", "https://x.org/abc @ann 🚀"]
    noisy = perturb(texts, 1, np.random.default_rng(1))
    assert noisy == perturb(texts, 1, np.random.default_rng(1))
    assert [before == after for before, after in zip(texts, noisy, strict=True)] == [False, False, True, True]
    assert perturb(texts, 0, np.random.default_rng(1)) == texts


def test_impossible_settings_are_refused():
    with pytest.raises(ValueError, match="ratio is 30"):
        perturb(["a"], 30, np.random.default_rng(0))
    with pytest.raises(ValueError, match="buckets is 0"):
        ngrams(["a"], 0)
