# Conjugates the words of verbs.txt and prints lines of lemma, form and tags. Every twelfth verb goes to the file
# `dev` and the others to `train`, so that the two share no verb. Each gets a third of its forms.
#
#   awk -v train=train.tsv -v dev=dev.tsv -f conjugate.awk verbs.txt

BEGIN {
  OFS = "\t"
  split("1;SG 2;SG 3;SG 1;PL 2;PL 3;PL", persons, " ")
  tense_count = split("IND;PRS IND;PST;PFV IND;PST;IPFV IND;FUT SBJV;PRS", tenses, " ")

  endings["ar", "IND;PRS"] = "o as a amos áis an"
  endings["er", "IND;PRS"] = "o es e emos éis en"
  endings["ir", "IND;PRS"] = "o es e imos ís en"
  endings["ar", "IND;PST;PFV"] = "é aste ó amos asteis aron"
  endings["er", "IND;PST;PFV"] = endings["ir", "IND;PST;PFV"] = "í iste ió imos isteis ieron"
  endings["ar", "IND;PST;IPFV"] = "aba abas aba ábamos abais aban"
  endings["er", "IND;PST;IPFV"] = endings["ir", "IND;PST;IPFV"] = "ía ías ía íamos íais ían"
  endings["ar", "IND;FUT"] = "aré arás ará aremos aréis arán"
  endings["er", "IND;FUT"] = "eré erás erá eremos eréis erán"
  endings["ir", "IND;FUT"] = "iré irás irá iremos iréis irán"
  endings["ar", "SBJV;PRS"] = "e es e emos éis en"
  endings["er", "SBJV;PRS"] = endings["ir", "SBJV;PRS"] = "a as a amos áis an"
}

# The stem's last consonant keeps its sound, which changes its spelling: busqué, llegué, crucé, escojo.
function attach(stem, class, ending) {
  if (class == "ar" && ending ~ /^(e|é)/) {
    sub(/c$/, "qu", stem)
    sub(/g$/, "gu", stem)
    sub(/z$/, "c", stem)
  } else if (class != "ar" && ending ~ /^(a|á|o)/) {
    sub(/g$/, "j", stem)
  }
  return stem ending
}

function conjugate(verb, number,    stem, class, tense, person, row, file) {
  stem = substr(verb, 1, length(verb) - 2)
  class = substr(verb, length(verb) - 1)
  file = number % 12 == 0 ? dev : train
  for (tense = 1; tense <= tense_count; tense++) {
    split(endings[class, tenses[tense]], row, " ")
    for (person = 1 + (number + int(number / 12) + tense) % 3; person <= 6; person += 3) {
      print verb, attach(stem, class, row[person]), "V;" tenses[tense] ";" persons[person] > file
    }
  }
}

!/^#/ {
  for (word = 1; word <= NF; word++) conjugate($word, ++verbs)
}
