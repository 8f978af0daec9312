# The names on a boss's bar, in each phase, by the key that is stored. Any other legible name
# becomes a key of its own, such as crucible_knight. Margit's translations are those listed by
# soarqin/EROverlay (MIT). To add a language, add its names here.
names:
  margit:
    - Margit, the Fell Omen
    - Margit, das Grausame Mal
    - Margit le Déchu
    - Margit il Presagio implacabile
    - Margit, el Augurio Caído
    - Margit, el Aojo Cruel
    - Margit, o Agouro Caído
    - Margit, Upadły Omen
    - Маргит, Ужасное Знамение
    - 忌み鬼、マルギット
    - 끔찍한 흉조 멀기트
    - “恶兆妖鬼”玛尔基特
  godrick: [Godrick the Grafted, 接ぎ木のゴドリック, “接肢”葛瑞克]
  godefroy: [Godefroy the Grafted]
  rennala: ["Rennala, Queen of the Full Moon", 満月の女王、レナラ, “满月女王”蕾娜菈]
  radahn: [Starscourge Radahn, 星砕きのラダーン, “碎星”拉塔恩]
  rykard: [God-Devouring Serpent, "Rykard, Lord of Blasphemy", 冒涜の君主、ライカード]
  morgott: ["Morgott, the Omen King", 忌み王、モーゴット, “恶兆王”蒙葛特]
  mohg: ["Mohg, Lord of Blood", 血の君主、モーグ, “鲜血君王”蒙格]
  mohg_the_omen: ["Mohg, the Omen", "Mohg, das Mal", 忌み子、モーグ, “恶兆之子”蒙格]
  malenia:
    - Malenia, Blade of Miquella
    - Malenia, Goddess of Rot
    - ミケラの刃、マレニア
    - “米凯拉的锋刃”玛莲妮亚
  maliketh: [Beast Clergyman, "Maliketh, the Black Blade", 黒き剣のマリケス, “黑剑”玛利喀斯]
  godfrey: ["Godfrey, First Elden Lord", "Hoarah Loux, Warrior", 最初の王、ゴッドフレイ]
  radagon: [Radagon of the Golden Order, Elden Beast, 黄金律、ラダゴン, エルデの獣, 艾尔登之兽]
  placidusax: [Dragonlord Placidusax]
  fire_giant: [Fire Giant, 火の巨人, 火焰巨人]
  tree_sentinel: [Tree Sentinel, Baumwächter, ツリーガード, 大树守卫]
  draconic_tree_sentinel: [Draconic Tree Sentinel, 竜のツリーガード, 龙装大树守卫]
  messmer: [Messmer the Impaler, Base Serpent Messmer]
  rellana: ["Rellana, Twin Moon Knight"]
  consort_radahn: [Promised Consort Radahn, "Radahn, Consort of Miquella"]

# A name that is not listed is known by its words, since Latin scripts keep the proper name. A rule
# gives the key if the name has one word of each of its lists, and the first that holds wins. The
# second lists are the words for blood, omen and so on in the game's Latin languages.
words:
  - { key: mohg, has: [[mohg], [blood, blut, blutes, bluts, blutfurst, sang, sangue, sangre, krwi]] }
  - { key: mohg_the_omen, has: [[mohg], [omen, mal, presage, reprouve, presagio, augurio, aojo, agouro]] }
  - { key: consort_radahn, has: [[radahn], [miquella, miquellas, miquelli, consort, consorte, gemahl, malzonek]] }
  - { key: radahn, has: [[radahn], [starscourge, sterne, sternengeissel, geissel, astres, etoiles, stelle, astri, estrellas, estrelas, estelar, gwiazd]] }
  - { key: godfrey, has: [[hoarah]] }
  - { key: placidusax, has: [[placidusax]] }

# Bosses whose proper name no other bears. A translation that begins with it gives the key.
unique: [margit, godrick, godefroy, rennala, rykard, morgott, malenia, maliketh, godfrey, radagon, messmer, rellana]
