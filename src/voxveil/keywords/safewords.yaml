# Harmless words that are long enough for a recogniser to get right, by language and word class.
en:
  noun: [meeting, window, basket, pencil, blanket, picture, garden, bicycle, umbrella, sandwich,
    calendar, notebook, envelope, carpet, mountain, banana, ticket, camera, kitchen, magazine]
  plural: [windows, baskets, pencils, blankets, pictures, gardens, bicycles, sandwiches, envelopes,
    mountains, bananas, tickets]
  verb: [travel, listen, remember, collect, explain, continue, discover, prepare, imagine, borrow,
    describe, visit]
  past: [visited, painted, collected, explained, continued, discovered, prepared, imagined,
    described, counted, repeated, remembered]
  gerund: [singing, painting, cooking, collecting, swimming, counting, listening, dancing, jumping,
    shopping]
  adjective: [yellow, purple, simple, pleasant, ordinary, modern, enormous, comfortable, familiar,
    useful, beautiful, popular]
  adverb: [slowly, quickly, politely, usually, carefully, suddenly, finally, happily, recently,
    certainly]
  name: [Robert, Susan, Michael, Jennifer, Thomas, Elizabeth, Daniel, Margaret, Oliver, Jessica,
    Benjamin, Patricia]
  place: [London, Canada, Chicago, Portugal, Boston, Australia, Scotland, California, Sweden, Tokyo]
  organisation: [the company, the committee, the library, the museum, the orchestra, the factory,
    the university, the council]
  number: [several, many, numerous, countless, various, multiple]
fr:
  noun: [fenêtre, panier, crayon, jardin, vélo, parapluie, calendrier, montagne, cuisine, fromage]
  verb: [voyager, écouter, dessiner, expliquer, continuer, préparer]
  adjective: [simple, agréable, ordinaire, moderne, confortable, utile]
  name: [Camille, Dominique, Nicolas, Isabelle, Julien, Sophie]
  place: [Bordeaux, Toulouse, Québec, Genève, Lisbonne, Bruxelles]
  organisation: [la société, le comité, le musée, la bibliothèque]
  number: [plusieurs, quelques, différents, divers]
zh:
  noun: [窗户, 铅笔, 花园, 雨伞, 日历, 苹果, 厨房, 杂志, 桌子, 电脑]
  verb: [旅行, 学习, 准备, 继续, 休息, 参观]
  adjective: [简单, 普通, 漂亮, 舒服, 安静, 方便]
  name: [小明, 小红, 小华, 小丽]
  place: [北京, 上海, 广州, 成都, 伦敦, 巴黎]
  organisation: [公司, 图书馆, 博物馆, 委员会]
  number: [许多, 若干, 不少, 大量]
