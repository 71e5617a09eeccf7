# Usage: awk -v out=DIRECTORY -v version=V -v date=YYYY-MM-DD -f pages.awk HEADER...
#
# Turns each /** comment and the declaration after it into a man page. What else the headers
# say, such as their constants, goes into hugepin(3), which also lists the pages.

function escape(text) {
	gsub(/\\/, "\\\\e", text)
	gsub(/-/, "\\-", text)
	return text ~ /^[.']/ ? "\\&" text : text
}

# @name in italics, and our own names in bold.
function mark(word) {
	word = escape(word)
	if (gsub(/@[a-z_0-9]+/, "\\fI&\\fP", word))
		gsub(/@/, "", word)
	gsub(/(hugepin|HUGEPIN)_[A-Za-z_0-9]+/, "\\fB&\\fP", word)
	return word
}

# Filled text. A newline in it starts a paragraph.
function prose(text,    paragraphs, count, i, words, total, j, line, word, result) {
	count = split(text, paragraphs, "\n")
	for (i = 1; i <= count; i++) {
		total = split(paragraphs[i], words, " ")
		if (total && result != "")
			result = result ".PP\n"
		line = ""
		for (j = 1; j <= total; j++) {
			word = mark(words[j])
			if (line != "" && length(line " " word) > 78) {
				result = result line "\n"
				line = ""
			}
			line = line == "" ? word : line " " word
		}
		if (total)
			result = result line "\n"
	}
	return result
}

function code(line) {
	gsub(/\t/, "        ", line)
	return escape(line) "\n"
}

function heading(page, summary, declaration) {
	return ".TH " toupper(page) " 3 " date " \"libhugepin " version "\"\n" \
		".SH NAME\n" page " \\- " summary "\n" \
		".SH SYNOPSIS\n.nf\n.B #include <hugepin.h>\n" declaration ".fi\n"
}

# The other pages that a text names, as .BR lines.
function references(text, self,    word, seen, result) {
	while (match(text, /hugepin_[a-z_0-9]+/)) {
		word = substr(text, RSTART, RLENGTH)
		text = substr(text, RSTART + RLENGTH)
		if (word != self && word in pages && !seen[word]++)
			result = result ".BR " word " (3),\n"
	}
	return result
}

function end_page(    i, body) {
	for (i = 1; i <= argument_count; i++)
		body = body ".TP\n.I " arguments[i] "\n" prose(part[i])
	if (part["text"] ~ /[^ \n]/)
		body = body (body == "" ? "" : ".PP\n") prose(part["text"])
	if (body != "")
		body = ".SH DESCRIPTION\n" body
	if (part["returns"] != "")
		body = body ".SH RETURN VALUE\n" prose(part["returns"])
	if (part["since"] != "")
		body = body ".SH HISTORY\nSince libhugepin" part["since"] ".\n"
	pages[name] = heading(name, subject, ".PP\n" declaration) body
	index_of[header] = index_of[header] (index_of[header] == "" ? "" : ",\n") \
		".BR " name " (3)"
}

FNR == 1 {
	subject = $0
	sub(/^\/\* /, "", subject)
	sub(/\. .*/, "", subject)
	titles[++header] = subject
	subject = tolower(substr(subject, 1, 1)) substr(subject, 2)
	next
}

$0 == "/**" {
	getline
	name = $2
	sub(/:$/, "", name)
	split("", part)
	argument_count = 0
	current = "text"
	declaration = ""
	state = "comment"
	next
}

state == "comment" {
	if ($0 == " */") {
		state = "declaration"
		next
	}
	sub(/^ \* ?/, "")
	if ($0 == "") {
		current = "text"
		$0 = "\n"
	} else if ($1 ~ /^@[a-z_0-9]+:$/) {
		current = ++argument_count
		arguments[current] = substr($1, 2, length($1) - 2)
		$1 = ""
	} else if ($1 == "Returns:" || $1 == "Since:") {
		current = tolower(substr($1, 1, length($1) - 1))
		$1 = ""
	}
	part[current] = part[current] ($0 ~ /^ / ? "" : " ") $0
	next
}

state == "declaration" {
	declaration = declaration code($0)
	if (/\);$/ && declaration !~ /\{/ || /^\};/) {
		end_page()
		state = ""
	}
	next
}

# A free-standing block comment is prose about the whole header.
$0 == "/*" {
	while ((getline) > 0 && $0 != " */")
		notes[header] = notes[header] ($0 == " *" ? "\n" : substr($0, 3))
	next
}

/^#(if|endif|include|define [A-Z_]+_H$)|^extern "C"|^}$|^struct [a-z_]+;$/ { next }

$0 == "" {
	gap = rest[header] != ""
	next
}

{
	rest[header] = rest[header] (gap && rest[header] != "" ? "\n" : "") code($0)
	gap = 0
}

END {
	for (name in pages) {
		file = out "/" name ".3"
		printf "%s.SH SEE ALSO\n%s.BR hugepin (3)\n", pages[name],
			references(pages[name], name) >file
		close(file)
	}

	file = out "/hugepin.3"
	printf "%s", heading("hugepin", "hugepage pool and registration cache for RDMA",
		".PP\ncc ... $(pkg\\-config \\-\\-cflags \\-\\-libs hugepin)\n") >file
	print ".SH DESCRIPTION" >file
	for (i = 1; i <= header; i++) {
		printf ".SS %s\n%s", titles[i], prose(notes[i]) >file
		printf "%s%s\n", notes[i] == "" ? "" : ".PP\n", index_of[i] >file
		if (rest[i] != "")
			printf ".PP\n.nf\n%s.fi\n", rest[i] >file
	}
}
