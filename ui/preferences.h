#pragma once

#include <QDir>
#include <QFile>
#include <QFileInfo>
#include <QSettings>

namespace kvatlas {

/// What a window remembers. Without a store it lasts as long as the window does.
class Preferences {
public:
    explicit Preferences(QSettings* store) : m_store(store) {
        if (m_store == nullptr)
            return;
        // Command prefixes name hosts and can hold keys. QSettings keeps the mode of the file that it replaces.
        QFile file(m_store->fileName());
        QDir().mkpath(QFileInfo(file).path());
        const QFile::Permissions ownerOnly = QFile::ReadOwner | QFile::WriteOwner;
        if (file.exists() || file.open(QIODevice::WriteOnly | QIODevice::NewOnly, ownerOnly))
            file.setPermissions(ownerOnly);
    }

    [[nodiscard]] QVariant operator[](const QString& key) const {
        return m_store != nullptr ? m_store->value(key) : m_unstored.value(key);
    }
    void set(const QString& key, const QVariant& value) {
        if (m_store != nullptr)
            m_store->setValue(key, value);
        else
            m_unstored.insert(key, value);
    }
    /// Puts the entry at the head of a short list.
    void noteUse(const QString& key, const QString& entry) {
        constexpr qsizetype most = 8;
        QStringList entries = (*this)[key].toStringList();
        entries.removeAll(entry);
        entries.prepend(entry);
        set(key, entries.mid(0, most));
    }

private:
    QSettings* m_store;
    QVariantMap m_unstored;
};

} // namespace kvatlas
