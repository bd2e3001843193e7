package wordpiece

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

var vocabulary = strings.Fields("[PAD] [UNK] [CLS] [SEP] a ##a cafe un ##aff ##af ##able sep , ! $ [ ] — 中 文 か ##か")

// encode returns the pieces of a text, without the [CLS] and [SEP] around them.
func encode(t *testing.T, text string, limit int) string {
	t.Helper()
	tokenizer, err := New(strings.Join(vocabulary, "\n"))
	require.NoError(t, err)
	var pieces []string
	for _, id := range tokenizer.Encode(text, limit) {
		pieces = append(pieces, vocabulary[id])
	}
	require.Equal(t, "[CLS]", pieces[0])
	require.Equal(t, "[SEP]", pieces[len(pieces)-1])
	return strings.Join(pieces[1:len(pieces)-1], " ")
}

func TestEncode(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"nothing", "", ""},
		{"the longest piece first", "unaffable", "un ##aff ##able"},
		{"a word with an unknown end", "unaffably a", "[UNK] a"},
		{"a piece that only continues words", "able", "[UNK]"},
		{"case and accents", "CAFÉ cafe\u0301", "cafe cafe"},
		{"spaces", " a\ta\r\na\u00a0a\u3000", "a a a a"},
		{"invisible characters", "\ufeffca\u00adf\x00e\u200b", "cafe"},
		{"bytes that are not UTF-8", "ca\xfffe", "cafe"},
		{"punctuation", "a,a!!$a—a", "a , a ! ! $ a — a"},
		{"a symbol that is not ASCII", "a€a", "[UNK]"},
		{"ideographs but not kana", "a中文かか", "a 中 文 か ##か"},
		{"the name of a special token", "[SEP]", "[ sep ]"},
		{"the longest word", strings.Repeat("á", 100), "a" + strings.Repeat(" ##a", 99)},
		{"too long a word", strings.Repeat("a", 101), "[UNK]"},
	} {
		assert.Equal(t, tc.want, encode(t, tc.text, 256), tc.name)
	}
}

func TestEncodeTruncates(t *testing.T) {
	for limit, want := range map[int]string{2: "", 3: "a", 5: "a un ##aff", 6: "a un ##aff ##able", 7: "a un ##aff ##able"} {
		assert.Equal(t, want, encode(t, "a unaffable", limit), "limit %d", limit)
	}
}

func TestNew(t *testing.T) {
	tokenizer, err := New("[UNK]\r\n\r\n[CLS]\r\n[SEP]\r\na\r\n")
	require.NoError(t, err)
	assert.Equal(t, []int64{2, 4, 0, 3}, tokenizer.Encode("a b", 8))

	_, err = New("[CLS]\n[UNK]\n")
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "[SEP]")
}

var awkward = []string{
	"", " \t ", "Don't re-enter (¿qué?) the U.S.A.—it's $3.50+tax…", "«Œuvre» naïve façade ÅNGSTRÖM Straße İstanbul",
	"ΟΔΟΣ οδός", "Съешь ещё этих", "東京タワーは333mです。", "한국어 문장", "مَرْحَبًا بالعالم", "नमस्ते दुनिया", "ภาษาไทย",
	"Tiếng Việt", "👩‍👩‍👧 ❤️ a😀b", "ﬁne ＦＵＬＬ ½ x²", "[CLS] [mask][SEP] ##ing", "https://example.com/a_b?c=d&e#f",
	"a\x00b\vc\fd\u0085e\u2028f\ufffdg", "z" + strings.Repeat("\u0301\u0323", 40) + "algo",
	"pneumonoultramicroscopicsilicovolcanoconiosis", strings.Repeat("é", 100), strings.Repeat("é", 101),
	strings.Repeat("unaffable words ", 100),
}

func TestEncodeAgreesWithHuggingFace(t *testing.T) {
	const limit = 256
	folder := testenv.MiniLM(t)
	text, err := os.ReadFile(filepath.Join(folder, "vocab.txt"))
	require.NoError(t, err)
	tokenizer, err := New(string(text))
	require.NoError(t, err)

	texts := awkward
	// The gaps hold rare marks, which the two sides class by different versions of Unicode.
	for _, span := range [][2]rune{{0, 0x7fc}, {0x1e00, 0xa82b}, {0xac00, 0xd7ff}, {0xe000, 0xffff}, {0x1f000, 0x33000}} {
		for r := span[0]; r <= span[1]; r++ {
			texts = append(texts, "a"+string(r)+"b "+string(r))
		}
	}
	random, runes := rand.New(rand.NewPCG(1, 2)), []rune(strings.Join(awkward, " "))
	for range 10_000 {
		var mixed []rune
		for range 8 {
			start := random.IntN(len(runes) / 4)
			mixed = append(mixed, runes[start:start+random.IntN(6)]...)
		}
		texts = append(texts, string(mixed))
	}

	in, err := json.Marshal(texts)
	require.NoError(t, err)
	cmd := testenv.ONNXRuntime(t, "testdata/encode.py", filepath.Join(folder, "tokenizer.json"), strconv.Itoa(limit))
	cmd.Stdin, cmd.Stderr = bytes.NewReader(in), t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	var want [][]int64
	require.NoError(t, json.Unmarshal(out, &want))
	require.Len(t, want, len(texts))
	for i, text := range texts {
		require.Equal(t, want[i], tokenizer.Encode(text, limit), "%+q", text)
	}
}
