package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// minBytes keeps a value such as "1" from being masked, unless its key is named like a secret.
	minBytes = 4
	// minDistinctBytes is the least that is unlikely to turn up by chance.
	minDistinctBytes = 6
	// maxWordBytes is the longest run of letters that may be an everyday word.
	maxWordBytes = 14
	// maxCommonBytes is the longest password that may well be in names too, as "postgres" is.
	maxCommonBytes = 8
	// headBytes is how much of a long value gives it away when it has been cut short.
	headBytes = 12
	// minLongBytes is the least that makes a value long.
	minLongBytes = 16
	// maxQuotedBytes is more than a key or a certificate takes. Longer values are archives, such as Helm's.
	maxQuotedBytes = 64 << 10
)

// reach says where a piece of a Secret is masked. Each includes those before.
type reach uint8

const (
	// asLine is where it is a whole text, a whole line, or all that is between quotes.
	asLine reach = iota + 1
	// asValue is where it is also what a key is set to, among others.
	asValue
	// asWord is wherever it is not part of a longer word or name.
	asWord
	anywhere
	// asHead takes in what follows it, as far as a space or a quote.
	asHead
)

// Secrets masks the values that it has learnt: whole or by their lines, however
// they are quoted, escaped, indented, folded or encoded in base64. A value that
// may be an everyday word or a number is masked only where it stands as a value,
// or, if its key is named like a password, as a word of its own.
//
// It keeps hashes and not the values. The zero value is ready, a nil one masks
// nothing, and it is safe for concurrent use.
type Secrets struct {
	mu sync.RWMutex
	// pieces has the hash of each skeleton to look for.
	pieces map[uint64]reach
	// lengths are those of the skeletons that begin with two bytes.
	lengths map[[2]byte][]int
}

var seed = maphash.MakeSeed()

// Clone knows what s knows now, and learns apart from it.
func (s *Secrets) Clone() *Secrets {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &Secrets{pieces: maps.Clone(s.pieces), lengths: maps.Clone(s.lengths)}
}

// IsEmpty reports whether there is nothing to mask.
func (s *Secrets) IsEmpty() bool {
	if s == nil {
		return true
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.pieces) == 0
}

// LearnObject learns the data and stringData of a Secret, as decoded JSON.
func (s *Secrets) LearnObject(secret map[string]any) {
	encoded, _ := secret["data"].(map[string]any)
	for key, value := range encoded {
		text, _ := value.(string)
		plain, _ := base64.StdEncoding.DecodeString(text) // The server refuses anything else.
		s.Learn(key, string(plain))
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		text, _ := value.(string)
		s.Learn(key, text)
	}
}

// Learn takes in one value of a Secret, and the key that it has there.
func (s *Secrets) Learn(key, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	whole := reachOf(key, value)
	if !namesCredential(key) {
		whole = reachOfLine(key, strings.TrimSpace(value))
	}
	s.add(value, whole)
	if whole != 0 && len(value) >= minBytes {
		s.add(base64.StdEncoding.EncodeToString([]byte(value)), anywhere)
	}
	if len(value) > maxQuotedBytes {
		return
	}
	if whole == anywhere {
		s.add(hex.EncodeToString([]byte(value)), anywhere)
	}
	for line := range strings.Lines(value) {
		// A line that only opens a section, or closes one, is in many a document.
		if line = strings.TrimSpace(line); !strings.HasSuffix(line, ":") && strings.Trim(line, "{}[],-") != "" {
			s.add(line, reachOfLine(key, line))
		}
	}
	s.learnPasswords(value)
}

// learnPasswords finds what a function may take out of a file or a URL.
func (s *Secrets) learnPasswords(file string) {
	learn := func(name, password string) {
		if password = strings.TrimSpace(password); len(password) >= minBytes {
			s.add(password, reachOfSetting(name, password))
		}
	}
	for _, entry := range placedPassword().FindAllStringSubmatch(file, -1) {
		learn("password", strings.Join(entry[1:], ""))
	}
	for _, at := range namedPassword().FindAllStringSubmatchIndex(file, -1) {
		name, rest := file[at[2]:at[3]], file[at[1]:]
		if quoted := quotedText().FindStringSubmatch(rest); quoted != nil {
			learn(name, quoted[1]+quoted[2])
			continue
		}
		// Formats differ in what ends a value.
		for _, ends := range []string{"\n \t\"',;&", "\n \t", "\n"} {
			learn(name, rest[:indexOrEnd(rest, ends)])
		}
	}
}

func indexOrEnd(text, chars string) int {
	if i := strings.IndexAny(text, chars); i >= 0 {
		return i
	}
	return len(text)
}

var (
	namedPassword = pattern(`(?i)([\w-]*(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|key-data|auth))["']?[ \t]*[:=][ \t]*`)
	quotedText    = pattern(`^(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)')`)
	// placedPassword is that of a URL, a .netrc or a .pgpass.
	placedPassword = pattern(`(?m)://[^/\s:]*:([^/\s]+)@` +
		`|(?:^|(?:machine|login|account)[ \t]+\S+[ \t])[ \t]*password[ \t]+(?:"(.+?)"|([^\s:=]\S*))` +
		`|^(?:[^\s:\\]|\\.)+:(?:\d+|\*):(?:(?:[^\s:\\]|\\.)+:){2}(.+)`)
	plainSetting = pattern(`^(?:- )?"?([A-Za-z_][A-Za-z_.-]{0,39})"?(?:: | ?= ?)["']?([\w-]+)["']?,?$`)
	// lead is the start of a value that many others share: a setting's name, or a URL's scheme and host.
	lead = pattern(`^(?:[\s{"-]*[\w.-]+"?(?:: +|":|=)"?)?(?:\w+://(?:[^/@\s]*(?:/|$))?)?`)
)

// reachOfLine masks a setting such as "replicas: 3" no more widely than its value deserves.
func reachOfLine(key, line string) reach {
	setting := plainSetting().FindStringSubmatch(line)
	if setting == nil {
		return reachOf(key, line)
	}
	if where := reachOfSetting(setting[1], setting[2]); where > asValue {
		return where
	}
	return asLine
}

// reachOfSetting knows that in a file, a word after "key" or "auth" names a field or a method.
func reachOfSetting(name, value string) reach {
	name = strings.ToLower(name)
	isVague := !mentionsSecret(name) && (strings.HasSuffix(name, "key") || strings.HasSuffix(name, "auth"))
	if mayBeWord(value) && (isVague || (name == "token" && len(value) <= maxCommonBytes)) {
		name = ""
	}
	return reachOf(name, value)
}

// reachOf is zero for what is never masked.
func reachOf(key, value string) reach {
	value = strings.TrimSpace(value)
	isNumber := strings.Trim(value, "0123456789") == "" && len(value) < 2*minDistinctBytes
	isPlain := len(value) < minDistinctBytes || isNumber || mayBeWord(value)
	switch {
	case value == "true" || value == "false" || value == "null":
		return 0
	case namesCredential(key) && len(value) < minBytes:
		return asValue
	case namesCredential(key) && isPlain && len(value) <= maxCommonBytes:
		return asWord
	case namesCredential(key):
		return anywhere
	case len(value) < minBytes:
		return 0
	case isPlain || key == "namespace" || mayBeTwoWords(value):
		return asValue
	}
	return anywhere
}

func mayBeTwoWords(text string) bool {
	first, second, _ := strings.Cut(text, "-")
	return first != "" && second != "" && mayBeWord(first) && mayBeWord(second)
}

// mayBeWord holds for letters in one case, but for the first.
func mayBeWord(text string) bool {
	const lower, upper = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return len(text) <= maxWordBytes && strings.Trim(text[:1], lower+upper) == "" &&
		(strings.Trim(text[1:], lower) == "" || strings.Trim(text, upper) == "")
}

func namesCredential(key string) bool {
	key = strings.ToLower(key)
	return mentionsSecret(key) || slices.ContainsFunc([]string{"pass", "pw", "pin", "key", "auth"}, func(word string) bool {
		return strings.Contains(key, word)
	})
}

func (s *Secrets) add(piece string, where reach) {
	if where == 0 {
		return
	}
	if where == anywhere {
		if start := len(lead().FindString(piece)); len(piece)-start >= minLongBytes && indexOrEnd(piece[start:], " \t\n") >= headBytes {
			s.add(piece[:start+headBytes], asHead)
		}
	}
	if s.pieces == nil {
		s.pieces, s.lengths = map[uint64]reach{}, map[[2]byte][]int{}
	}
	for _, read := range readings(piece) {
		var bones []byte
		walkSkeleton(piece, read, func(b byte, _ span) { bones = append(bones, b) })
		if len(bones) < 2 {
			continue
		}
		hash, start := maphash.Bytes(seed, bones), [2]byte(bones)
		s.pieces[hash] = max(s.pieces[hash], where)
		if !slices.Contains(s.lengths[start], len(bones)) {
			// A clone may share the array.
			s.lengths[start] = append(slices.Clip(s.lengths[start]), len(bones))
		}
	}
}

// Text masks the learnt values in text.
func (s *Secrets) Text(text string) string {
	if s.IsEmpty() {
		return text
	}
	s.mu.RLock()
	found := s.find(text, maxEncodings)
	s.mu.RUnlock()
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	var masked strings.Builder
	end := 0
	for i, at := range found {
		if i == 0 || at.start > end {
			masked.WriteString(text[end:at.start] + Mask)
		}
		end = max(end, at.end)
	}
	return masked.String() + text[end:]
}

// maxEncodings is how many layers of base64 are looked through.
const maxEncodings = 2

// find gives the places of learnt values in text, which may overlap.
func (s *Secrets) find(text string, encodings int) (found []span) {
	for _, read := range readings(text) {
		var bones []byte
		var places []span
		walkSkeleton(text, read, func(b byte, at span) { bones, places = append(bones, b), append(places, at) })
		for i := 0; i+2 <= len(bones); i++ {
			start, end, headEnd := places[i].start, 0, 0
			for _, length := range s.lengths[[2]byte(bones[i:])] {
				if i+length > len(bones) {
					continue
				}
				at := span{start, places[i+length-1].end}
				if where := s.pieces[maphash.Bytes(seed, bones[i:i+length])]; where == asHead {
					headEnd = max(headEnd, at.end)
				} else if where.covers(text, at) {
					end = max(end, at.end)
				}
			}
			// Only the end of a value that was cut short is unknown.
			if headEnd > end {
				end = headEnd + indexOrEnd(text[headEnd:], " \t\r\n\"'\\")
			}
			if end > 0 {
				found = append(found, span{start, end})
			}
		}
	}
	if encodings == 0 {
		return found
	}
	for _, run := range base64Run().FindAllStringIndex(text, -1) {
		if s.isEncodedIn(text[run[0]:run[1]], encodings-1) {
			found = append(found, span{run[0], run[1]})
		}
	}
	return found
}

// base64Run goes on to the next line after one that is long enough to have been wrapped.
var base64Run = pattern(`(?:[\w+/-]{60,}(?:\r?\n|\\n)[ \t]*)*[\w+/-]{8,}={0,2}`)

// isEncodedIn tries each alignment, since a run may begin with other letters.
func (s *Secrets) isEncodedIn(run string, encodings int) bool {
	letters := []byte(strings.NewReplacer(`\n`, "", "-", "+", "_", "/", "=", "").Replace(run))
	letters = bytes.Join(bytes.Fields(letters), nil)
	for skipped := range 4 {
		decoded, _ := base64.RawStdEncoding.AppendDecode(nil, letters[skipped:]) // A letter too many only ends it.
		if len(s.find(string(decoded), encodings)) > 0 {
			return true
		}
	}
	return false
}

// covers reports whether a piece of this reach is masked at a place in text.
func (r reach) covers(text string, at span) bool {
	if r == 0 || r == anywhere {
		return r == anywhere
	}
	// An excerpt keeps the search short.
	const near = 16
	before, after := text[max(0, at.start-near):at.start], text[at.end:min(len(text), at.end+near)]
	if r == asWord {
		return startsWord().MatchString(before) && endsWord().MatchString(after)
	}
	if r == asLine {
		return startsLine().MatchString(before) && endsLine().MatchString(after)
	}
	return startsValue().MatchString(before) && endsValue().MatchString(after)
}

// pattern is compiled on first use, to keep it out of a cold start.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	// A word may follow an escape, or a flag such as -p.
	startsWord  = pattern(`(^|[^\w.-]|\\[nrt]|%[0-9A-Fa-f]{2}|(^|\W)[.-]|(^|\s)-[a-zA-Z])$`)
	endsWord    = pattern(`^($|[^\w.-]|[.-]($|\W))`)
	startsLine  = pattern(`((^|\n|\\n)[ \t]*(- )?|["']|=|: )$`)
	endsLine    = pattern(`^([ \t]*($|[\r\n])|["'\\])`)
	startsValue = pattern(`((^|\n|\\n)[ \t]*(- )?|(=|: |":)[ \t]*\\*["']?|://)$`)
	endsValue   = pattern(`^([ \t]*($|[\r\n])|["'\\,;&@}\])]|:[^/@\s]+@| -| \w+=)`)
)
