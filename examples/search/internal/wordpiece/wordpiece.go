// Package wordpiece turns text into the tokens of an uncased BERT model.
package wordpiece

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/gohal/gohal/hal"
)

// maxWordRunes is the length above which BERT takes a word for unknown.
const maxWordRunes = 100

// Tokenizer splits text into the pieces of a vocabulary.
type Tokenizer struct {
	ids                 map[string]int64
	start, end, unknown int64
}

// New returns a tokenizer for the text of a vocab.txt. Each line is a piece, whose
// id is the line's number, from 0. A piece that continues a word starts with ##.
func New(vocabulary string) (*Tokenizer, error) {
	ids, id := make(map[string]int64), int64(0)
	for line := range strings.Lines(vocabulary) {
		ids[strings.TrimRight(line, "\r\n")] = id
		id++
	}
	for _, special := range []string{"[CLS]", "[SEP]", "[UNK]"} {
		if _, ok := ids[special]; !ok {
			return nil, fmt.Errorf("%w: not a vocabulary of BERT: no line is %s", hal.ErrMalformed, special)
		}
	}
	return &Tokenizer{ids: ids, start: ids["[CLS]"], end: ids["[SEP]"], unknown: ids["[UNK]"]}, nil
}

// Encode returns the ids of [CLS], the text's pieces and [SEP]. It leaves out the last
// pieces if there would be more than limit ids, which must be at least 2.
// A "[SEP]" in the text is plain text.
func (t *Tokenizer) Encode(text string, limit int) []int64 {
	ids := []int64{t.start}
	for word := range strings.FieldsSeq(normalize(text)) {
		if ids = append(ids, t.pieces(word)...); len(ids) >= limit {
			ids = ids[:limit-1]
			break
		}
	}
	return append(ids, t.end)
}

// pieces splits a word by taking the longest piece that fits, again and again.
// If at some point none fits, the whole word is unknown.
func (t *Tokenizer) pieces(word string) (ids []int64) {
	if utf8.RuneCountInString(word) > maxWordRunes {
		return []int64{t.unknown}
	}
	for prefix, end := "", len(word); end > 0; {
		if id, ok := t.ids[prefix+word[:end]]; ok {
			ids, word = append(ids, id), word[end:]
			prefix, end = "##", len(word)
		} else {
			end--
		}
	}
	if word != "" {
		return []int64{t.unknown}
	}
	return ids
}

// normalize returns text in lower case, without accents and invisible characters, and
// with spaces around each character that is a word by itself.
func normalize(text string) string {
	var b strings.Builder
	for _, r := range norm.NFD.String(text) { // NFD writes é as e and an accent
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			b.WriteByte(' ')
		case r == utf8.RuneError || unicode.In(r, unicode.Mn, unicode.Cc, unicode.Cf, unicode.Co):
			// These are left out.
		case isPunctuation(r) || unicode.Is(ideographs, r):
			b.WriteString(" " + string(r) + " ")
		default:
			b.WriteRune(unicode.ToLower(r))
		}
	}
	return b.String()
}

// isPunctuation also counts ASCII's symbols, such as $ and +, as BERT does.
func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r <= unicode.MaxASCII && unicode.IsSymbol(r)
}

// ideographs are the blocks that Hugging Face's tokenizer takes for Chinese,
// which is written without spaces.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{
		{Lo: 0x3400, Hi: 0x4dbf, Stride: 1},
		{Lo: 0x4e00, Hi: 0x9fff, Stride: 1},
		{Lo: 0xf900, Hi: 0xfaff, Stride: 1},
	},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2a6df, Stride: 1},
		{Lo: 0x2a700, Hi: 0x2b81f, Stride: 1},
		{Lo: 0x2b920, Hi: 0x2ceaf, Stride: 1},
		{Lo: 0x2f800, Hi: 0x2fa1f, Stride: 1},
	},
}
