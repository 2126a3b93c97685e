# ruff: noqa: RUF001
"""The phrases of each language, separated by bars. Slots: {t} ticker, {n} small number, {p} price, {d} day."""

_ENGLISH = {
    "day": "today|tomorrow|this week|on Monday|by Friday|next month|this quarter|after the close|tonight",
    "opener": "Honestly,|Not advice, but|Quick thought:|For what it's worth,|Okay so|My read:|Morning all.|"
    "Small update:|Been thinking.|Hot take:|Note to self:|Funny thing,|Just checked and|Well,",
    "closer": "Thoughts?|We'll see.|Do your own research.|Could be wrong.|Time will tell.|Anyone else?|"
    "Back to work.|Just my view.|📈|🤔|👀|Patience.|More {d}.|#markets|#investing|🚀",
    "talk": "{t} is flat again around {p}|sold a third of my {t} at {p}|no idea why {t} fell {n}% {d}|"
    "fees ate {n}% of my gains|waiting for the {t} report {d}|{t} looks pricey above {p}|"
    "my stop on {t} was hit at {p}|staying in cash until things calm down|volume on {t} dried up|"
    "rebalancing {d}, too much in one sector|who still holds {t} after {n} weeks of this|"
    "the app froze for {n} minutes at the open|rates matter more than any chart {d}|"
    "down {n}% on {t} and learning humility|coffee first, then the {t} filings",
    "bullish": "added some {t} near {p}|{t} looks undervalued to me|the {t} team keeps delivering|"
    "{t} is holding {p} nicely|I like the setup on {t} {d}|{t} could gain {n}% from here|"
    "started a small position in {t}|buyers keep showing up for {t}|good write-up on {t}, worth {n} minutes|"
    "{t} revenue grew {n}% and few noticed|keeping {t} on my list {d}|{t} has room above {p}|"
    "glad I kept my {t}|the numbers behind {t} are better than I expected",
    "answer": "agreed, {p} is the level to watch|thanks for sharing|same here, in since {p}|what is your source|"
    "good point about {t}|I came to the same conclusion|not convinced yet|will look at it {d}|"
    "how long are you holding|that aged well|makes sense, I added {n}% more|you said that {n} weeks ago|"
    "nice find|fair, though {t} has surprised me before",
    "hype": "{t} pump starts in {n} minutes|buy {t} NOW before it explodes|{n}x guaranteed on {t}|"
    "{t} to the moon {d}, do not miss out|insiders are loading {t}, target {p}|last chance to get {t} under {p}|"
    "everyone buy and hold {t}, no selling|whales confirmed, {t} up {n}00% {d}|all in on {t}, it cannot lose",
    "lure": "DM me for VIP signals|I turned {n}00 into {n}0,000, ask me how|send {n} {t} and get double back|"
    "risk-free {n}% a day, {n} seats left|join my private group for the next {t}|"
    "I recover lost funds for a small fee|claim your free {t} giveaway {d}",
    "warning": 'if you read "{q}", walk away|"{q}" is how people lose their savings|another one today: {q}. Reported|'
    '{q}? Sure, and I am the central bank|a reader was told "{q}" and lost {n}00|classic scam line: {q}',
    "news": "{t} closes at {p}, up {n}%|{t} slips {n}% after results|regulator opens a review of {t}|"
    "{t} names a new finance chief|trading in {t} paused for {n} minutes|{t} to publish earnings {d}|"
    "market wrap: {t} leads with {n}%|{t} announces a buyback at {p}",
    "slang": "ngl the vibes are immaculate fr fr|lowkey cooked, no cap|big aura energy, iykyk|chat, is this real rn",
}
_CHINESE = {
    "day": "今天|明天|这周|周一|周五前|下个月|本季度|收盘后|今晚",
    "opener": "说实话，|个人看法：|随便聊聊，|早上好，|刚看了一眼，|记录一下：|不构成建议，|想了很久，|复盘：|话说",
    "closer": "大家怎么看？|再观察吧。|仅供参考。|也许我错了。|慢慢来。|有同感的吗？|📈|🤔|👀|{d}再说。|#理财#|🚀",
    "talk": "{t} 又在{p}附近横盘|在{p}卖了三分之一的 {t}|不明白 {t} 为什么跌了{n}%|手续费吃掉了{n}%的收益|"
    "等{d}的 {t} 财报|{t} 高于{p}就有点贵了|{t} 在{p}止损了|先空仓休息一阵|{t} 成交量越来越小|"
    "{d}调一下仓位|拿了{n}周的 {t} 还是没动静|开盘时软件卡了{n}分钟|利率比图形重要|{t} 亏了{n}%，就当交学费",
    "bullish": "在{p}附近加了点 {t}|感觉 {t} 被低估了|{t} 的团队一直很靠谱|{t} 稳稳站在{p}上方|{d}比较看好 {t}|"
    "{t} 也许还有{n}%的空间|小仓位买入了 {t}|{t} 的买盘一直不错|这篇 {t} 的分析值得花{n}分钟|"
    "{t} 营收增长{n}%却没人注意|{d}继续关注 {t}|幸好没卖 {t}|{t} 的数据比预想的好",
    "answer": "同意，{p}是关键位置|谢谢分享|我也是{p}进的|消息来源是哪里|关于 {t} 说得有道理|我的结论也一样|"
    "还是不太信|{d}研究一下|打算拿多久|有道理，我又加了{n}%|你{n}周前也这么说|学习了",
    "hype": "{t} {n}分钟后开始拉盘|马上买入 {t}，即将暴涨|{t} 保证翻{n}倍|{t} {d}起飞，错过不再有|"
    "内幕消息，{t} 目标{p}|{p}以下上车 {t} 的最后机会|大家一起买 {t}，谁都别卖|庄家已进场，满仓 {t} 稳赚",
    "lure": "私信我进内部群|跟着老师{n}天本金翻倍|转{n}个 {t} 双倍返还|保本日赚{n}%，只剩{n}个名额|"
    "加群领取下一只 {t}|交少量费用帮你追回损失|{d}免费领取 {t} 空投",
    "warning": "看到“{q}”请直接拉黑|“{q}”就是骗局的开头|今天又收到一条：{q}，已举报|{q}？信了你就输了|"
    "有人信了“{q}”，亏了{n}万|典型话术：{q}",
    "news": "{t} 收于{p}，上涨{n}%|{t} 业绩公布后下跌{n}%|监管部门对 {t} 展开审查|{t} 任命新的财务负责人|"
    "{t} 临时停牌{n}分钟|{t} 将于{d}发布财报|收评：{t} 领涨{n}%|{t} 宣布以{p}回购",
    "slang": "家人们谁懂啊，真的绝绝子|主打一个松弛感|这波属实破防了|尊嘟假嘟，狠狠拿捏",
}

PHRASES = {
    language: {name: phrases.split("|") for name, phrases in book.items()}
    for language, book in (("en", _ENGLISH), ("zh", _CHINESE))
}
